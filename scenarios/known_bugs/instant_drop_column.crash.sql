-- MySQL 8.0.29 applies the redo of an UPDATE to the wrong column, if another column was dropped
-- instantly before. CHECK TABLE sees nothing wrong. Releases without instant DROP rebuild the table.
CREATE TABLE t (id INT PRIMARY KEY, x CHAR(10), y CHAR(10), z CHAR(10)) CHARSET latin1;
INSERT INTO t VALUES (1, 'x1', 'y1', 'z1'), (2, 'x2', 'y2', 'z2');
ALTER TABLE t DROP COLUMN x;
UPDATE t SET z = 'NEW' WHERE id = 1;
