"""The user's own my.cnf or mongod.conf: read as the server would, and made safe to run anywhere."""
