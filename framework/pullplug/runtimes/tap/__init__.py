"""The I/O tap: a supervisor that sees each of a server's file calls before it runs."""
