"""Galera clusters, on MariaDB or Percona XtraDB Cluster."""
