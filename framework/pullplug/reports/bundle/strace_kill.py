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
_NEEDS_NO_QUOTES = re.compile(r"[\w@#*./-]+", re.ASCII)


def save_script(call: str, file: str, nth: int) -> str:
    """The commands that write it. Empty if the file's name cannot be known beforehand."""
    is_made_up = "#sql" in file or ("*" in file and call in ("create", "mkdir"))
    if is_made_up or call not in _SYSTEM_CALLS or not _NEEDS_NO_QUOTES.fullmatch(file):
        return ""
    numbered = "binlog.??????" if file == "binlog.*" else file
    inject = f"inject={_SYSTEM_CALLS[call]}:signal=KILL:when={nth}"
    return (
        f"cat >{SCRIPT_FILE} <<EOF\n"
        "cd data\n"
        f"strace -f -qq -o ../strace.log -p $pid -e {inject} \\$(printf ' -P %s' ./{numbered}) &\n"
        "until grep -q 'TracerPid:.[1-9]' /proc/$pid/status\n"
        "do kill -0 \\$! || exit; sleep 1; done\n"
        "sleep 1\n"
        "EOF"
    )
