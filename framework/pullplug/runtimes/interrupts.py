"""What Ctrl-C and SIGTERM do."""

import contextlib
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any


@contextlib.contextmanager
def clean_up_on_signals() -> Iterator[None]:
    """Ctrl-C or SIGTERM unwinds the program, so that it removes what it has made.

    A second Ctrl-C ends the process, and the keeper cleans up. It would otherwise land in the
    middle of the first one's clean-up, and print a traceback.
    """
    usual: dict[signal.Signals, Any] = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGTERM: signal.SIG_DFL,
    }
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in usual if is_main and signal.getsignal(number) is usual[number]]
    for number in taken:
        signal.signal(number, _first_signal)
    try:
        yield
    finally:
        for number in taken:
            if signal.getsignal(number) is _first_signal:
                signal.signal(number, usual[number])


def run_child(
    command: Sequence[str], env: Mapping[str, str], capture: bool = False
) -> subprocess.CompletedProcess[str]:
    """Run pytest. If this process is told to end, pytest gets the time to clean up first."""
    from pullplug.runtimes import linux  # pytest itself loads this only for native servers.

    output = subprocess.PIPE if capture else None
    # If this process is killed, pytest goes too, and its keepers end the rest.
    tie = linux.die_with_parent if sys.platform == "linux" else None
    with subprocess.Popen(
        command, env=env, stdout=output, stderr=output, errors="replace", preexec_fn=tie
    ) as child:
        try:
            said = child.communicate()
        except KeyboardInterrupt:
            child.terminate()
            child.communicate()
            raise
    return subprocess.CompletedProcess(command, child.returncode, *said)


def _first_signal(number: int, frame: object) -> None:
    if signal.getsignal(signal.SIGINT) is _first_signal:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # `timeout` and service managers send SIGTERM twice: to the process, and to its group.
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    raise KeyboardInterrupt
