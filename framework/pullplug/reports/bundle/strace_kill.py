"""A shell script with which strace, in place of the tap, kills a server just before one call."""

import re

SCRIPT_FILE = "trap.sh"
_SYSTEM_CALLS = {
    "write": "write,pwrite64",
    "sync": "fsync,fdatasync",
    "truncate": "ftruncate",
    "allocate": "fallocate",
    "create": "openat",
    **{call: f"/^{call}" for call in ("rename", "unlink", "mkdir", "rmdir")},
}
# The first wait is for the server's background threads, whose calls would count too.
_SAVE = """export pid
cat >{script} <<'EOF'
sleep 3; cd data
for file in ./{file}; do set -- "$@" -P "$file" -P "$(pwd -P)${{file#.}}"; done
strace -f -qq -o ../strace.log -p $pid -e inject={calls}:signal=KILL:when={nth} "$@" &
until grep -q 'TracerPid:.[1-9]' /proc/$pid/status; do kill -0 $! || exit; sleep 1; done
sleep 1
EOF"""
_NEEDS_NO_QUOTES = re.compile(r"[\w@#*./~-]+", re.ASCII)


def save_script(call: str, file: str, nth: int) -> str:
    """The commands that write it. Empty if strace cannot be told of the call beforehand."""
    is_made_up = "#sql" in file or ("*" in file and call in ("create", "mkdir"))
    if is_made_up or call not in _SYSTEM_CALLS or not _NEEDS_NO_QUOTES.fullmatch(file):
        return ""
    # To strace a create is like any open, and a server opens its other files to look at them.
    if call == "create" and not file.endswith(".ibd"):
        return ""
    numbered = "binlog.??????" if file == "binlog.*" else file
    return _SAVE.format(script=SCRIPT_FILE, file=numbered, calls=_SYSTEM_CALLS[call], nth=nth)
