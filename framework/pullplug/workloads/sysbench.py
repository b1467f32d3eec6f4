"""sysbench's command line, for a database of its own."""

from collections.abc import Sequence

from pullplug.errors import PullplugError

_PLACING = ("--mysql-host", "--mysql-socket", "--mysql-port", "--db-driver")
DATABASE = "sbtest"
READY = "Threads started!"


def sysbench_words(test: str, options: Sequence[str], by_socket: bool) -> list[str]:
    """With the placeholders of a Command. `prepare` or `run` goes after these."""
    by_port = ["--mysql-host={host}", "--mysql-port={port}", "--mysql-password={password}"]
    where = ["--mysql-socket={socket}"] if by_socket else by_port
    modest = ["--threads=2", "--table-size=2000", "--time=0"]
    given = {option.partition("=")[0].replace("_", "-") for option in options}
    kept = [option for option in modest if option.partition("=")[0] not in given]
    if stray := sorted(given.intersection(_PLACING)):
        raise PullplugError(f"pullplug points sysbench at its own server. Leave out {stray[0]}.")
    fixed = ["--db-driver=mysql", "--mysql-user=root", f"--mysql-db={DATABASE}", *where]
    return ["sysbench", test, *kept, *options, *fixed]
