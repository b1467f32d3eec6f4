"""The root account of a server that listens on a port, as in a container."""

ACCOUNT_FILE = "account.sql"


def account_script(password: str, galera: bool) -> str:
    """Run before the server takes connections, and kept out of the binlog and the cluster."""
    statements = [
        "SET sql_log_bin = 0",
        *(["SET wsrep_on = OFF"] if galera else []),
        "DROP USER IF EXISTS 'root'@'127.0.0.1', 'root'@'::1'",
        "CREATE USER IF NOT EXISTS 'root'@'%'",
        f"ALTER USER 'root'@'%' IDENTIFIED BY '{password}'",
        "GRANT ALL ON *.* TO 'root'@'%' WITH GRANT OPTION",
        "FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS",
    ]
    return "".join(f"{statement};\n" for statement in statements)
