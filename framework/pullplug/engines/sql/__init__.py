"""MySQL, MariaDB and their relatives."""
