<?xml version='1.0' encoding='utf-8'?>
<testsuites name="pullplug" tests="2" time="10.08" failures="1" errors="0">
  <testsuite name="mariadb:10.11" timestamp="2026-12-25T08:40:43" tests="1" time="1.33" failures="1" errors="0" skipped="0">
    <testcase classname="crash_recovery.test_power_cut" name="test_power_cut[all] on mariadb:10.11" file="scenarios/crash_recovery/test_power_cut.py" time="1.33">
      <failure message="380 acknowledged writes to ledger were lost; the oldest was 0.370 s before the power cut. innodb_flush_log_at_trx_commit=2 allows this." type="fail">380 acknowledged writes to ledger were lost; the oldest was 0.370 s before the power cut. innodb_flush_log_at_trx_commit=2 allows this.
lost_write: 380 acknowledged writes to ledger were lost; the oldest was 0.370 s before the power cut. innodb_flush_log_at_trx_commit=2 allows this.
    op 37 (write of row 1001, acknowledged at 0.525 s)
    op 42 (write of row 3002, acknowledged at 0.527 s)
    op 45 (write of row 3003, acknowledged at 0.527 s)
    op 48 (write of row 5000, acknowledged at 0.528 s)
    op 51 (delete of row 3003, acknowledged at 0.530 s)
    op 54 (write of row 2000, acknowledged at 0.530 s)
    op 55 (delete of row 4002, acknowledged at 0.530 s)
    op 56 (write of row 9001, acknowledged at 0.531 s)
    op 60 (write of row 4003, acknowledged at 0.533 s)
    op 61 (write of row 2002, acknowledged at 0.532 s)
    op 64 (write of row 2000, acknowledged at 0.534 s)
    op 70 (write of row 7002, acknowledged at 0.535 s)
    op 74 (write of row 11001, acknowledged at 0.537 s)
    op 75 (write of row 8002, acknowledged at 0.538 s)
    op 77 (write of row 4000, acknowledged at 0.537 s)
    op 79 (write of row 1000, acknowledged at 0.539 s)
    op 82 (write of row 9002, acknowledged at 0.539 s)
    op 86 (delete of row 4000, acknowledged at 0.540 s)
    op 89 (write of row 10002, acknowledged at 0.540 s)
    op 90 (write of row 1001, acknowledged at 0.541 s)
lost_write: 160 acknowledged writes to bank were lost; the oldest was 0.369 s before the power cut. innodb_flush_log_at_trx_commit=2 allows this.
    op 39 (write of row 1001, acknowledged at 0.526 s)
    op 43 (write of row 2000, acknowledged at 0.528 s)
    op 46 (write of row 2001, acknowledged at 0.528 s)
    op 52 (write of row 3000, acknowledged at 0.531 s)
    op 53 (write of row 3001, acknowledged at 0.530 s)
    op 59 (write of row 4001, acknowledged at 0.533 s)
    op 63 (write of row 4000, acknowledged at 0.533 s)
    op 67 (write of row 5001, acknowledged at 0.535 s)
    op 68 (write of row 5000, acknowledged at 0.535 s)
    op 73 (write of row 6000, acknowledged at 0.537 s)
    op 76 (write of row 6001, acknowledged at 0.538 s)
    op 81 (write of row 7000, acknowledged at 0.539 s)
    op 84 (write of row 7001, acknowledged at 0.541 s)
    op 87 (write of row 8000, acknowledged at 0.542 s)
    op 93 (write of row 8001, acknowledged at 0.543 s)
    op 96 (write of row 9000, acknowledged at 0.544 s)
    op 99 (write of row 9001, acknowledged at 0.549 s)
    op 102 (write of row 10000, acknowledged at 0.554 s)
    op 107 (write of row 10001, acknowledged at 0.564 s)
    op 109 (write of row 11000, acknowledged at 0.566 s)
binlog_mismatch: The binlog has 540 writes more than the engine, so a replica would differ from this server; the oldest was 0.370 s before the power cut. innodb_flush_log_at_trx_commit=2 allows this.
    op 37 (write of row 1001, acknowledged at 0.525 s) is in the binlog 1 time
    op 39 (write of row 1001, acknowledged at 0.526 s) is in the binlog 1 time
    op 42 (write of row 3002, acknowledged at 0.527 s) is in the binlog 1 time
    op 43 (write of row 2000, acknowledged at 0.528 s) is in the binlog 1 time
    op 45 (write of row 3003, acknowledged at 0.527 s) is in the binlog 1 time
    op 46 (write of row 2001, acknowledged at 0.528 s) is in the binlog 1 time
    op 48 (write of row 5000, acknowledged at 0.528 s) is in the binlog 1 time
    op 51 (delete of row 3003, acknowledged at 0.530 s) is in the binlog 1 time
    op 52 (write of row 3000, acknowledged at 0.531 s) is in the binlog 1 time
    op 53 (write of row 3001, acknowledged at 0.530 s) is in the binlog 1 time
    op 54 (write of row 2000, acknowledged at 0.530 s) is in the binlog 1 time
    op 55 (delete of row 4002, acknowledged at 0.530 s) is in the binlog 1 time
    op 56 (write of row 9001, acknowledged at 0.531 s) is in the binlog 1 time
    op 59 (write of row 4001, acknowledged at 0.533 s) is in the binlog 1 time
    op 60 (write of row 4003, acknowledged at 0.533 s) is in the binlog 1 time
    op 61 (write of row 2002, acknowledged at 0.532 s) is in the binlog 1 time
    op 63 (write of row 4000, acknowledged at 0.533 s) is in the binlog 1 time
    op 64 (write of row 2000, acknowledged at 0.534 s) is in the binlog 1 time
    op 67 (write of row 5001, acknowledged at 0.535 s) is in the binlog 1 time
    op 68 (write of row 5000, acknowledged at 0.535 s) is in the binlog 1 time
    and 520 more
power_cut at 0.89 s: The server died of SIGKILL; 12,992,512 unsynced bytes in 3 files undone (data/ibtmp1 12,582,912, data/ib_logfile0 344,064, data/pullplug/bank_counters.ibd 65,536).
The datadir of node1 was not kept, being over 0 MB. Raise --keep-mb to keep it.
Repeat: pytest 'scenarios/crash_recovery/test_power_cut.py::test_power_cut[mariadb:10.11-all]' --dbms=mariadb:10.11=mariadb:10.11.19 --dbms-set=mariadb:innodb_flush_log_at_trx_commit=2 --keep-mb=0.0 --fault-seed=530874503</failure>
    </testcase>
  </testsuite>
  <testsuite name="mysql:8.4" timestamp="2026-12-25T08:40:43" tests="1" time="8.75" failures="0" errors="0" skipped="0">
    <testcase classname="crash_recovery.test_power_cut" name="test_power_cut[all] on mysql:8.4" file="scenarios/crash_recovery/test_power_cut.py" time="8.75">
      <system-out>Every check held.
power_cut at 3.02 s: The server died of SIGKILL; 6,529,024 unsynced bytes in 15 files undone (data/#ib_16384_0.dblwr 4,730,880, data/ibtmp1 1,613,824, data/undo_001 53,248, data/undo_002 32,768).
power_cut at 6.21 s: The server died of SIGKILL; 4,706,304 unsynced bytes in 3 files undone (data/#ib_16384_0.dblwr 4,698,112, data/#innodb_redo/#ib_redo21 4,096, data/binlog.000001 4,096).
Repeat: pytest 'scenarios/crash_recovery/test_power_cut.py::test_power_cut[mysql:8.4-all]' --dbms=mysql:8.4=mysql:8.4.2 --dbms-set=mariadb:innodb_flush_log_at_trx_commit=2 --keep-mb=0.0 --fault-seed=530874503</system-out>
    </testcase>
  </testsuite>
</testsuites>
