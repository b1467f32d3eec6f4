-- Before MySQL 8.0, InnoDB restarts its counter from the largest id that is left.
CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, v VARCHAR(10));
INSERT INTO t (v) VALUES ('a'), ('b'), ('c'), ('d'), ('e');
DELETE FROM t WHERE id >= 3;

-- pullplug: after
INSERT INTO t (v) VALUES ('new');
