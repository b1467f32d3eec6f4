"""Elle's list-append histories, in EDN and in JSON: a line for each invocation and completion."""

import gzip
import math
import re
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from pullplug.decoding import decode
from pullplug.errors import PullplugError, os_errors
from pullplug.history.events import Outcome
from pullplug.isolation import edn
from pullplug.isolation.analysis import no_garbage_collection
from pullplug.isolation.transactions import APPEND, READ, Elements, Step, Transaction

MAX_BYTES = 1 << 30
_OUTCOMES = {"ok": Outcome.ACKNOWLEDGED, "fail": Outcome.REFUSED, "info": Outcome.UNKNOWN}
_TYPES = {outcome: name for name, outcome in _OUTCOMES.items()}
_JSON = re.compile(r'\s*(\[)?\s*\{\s*"')
_SCALARS = {int, str, float}
_NANOSECONDS = 1e9
_EDN_LINE = (
    "{{:index {index}, :time {time}, :type :{type}, :process {process}, :f :txn, "
    ":value [{0}], :node {1}}}\n"
)


def read_history(path: Path) -> list[Transaction]:
    """The file's transactions. Its order of operations is taken as that of real time."""
    history = _Pairing()
    try:
        with no_garbage_collection():
            unit, operations = _operations(_text(path))
            for place, operation in operations:
                try:
                    history.add(operation)
                except PullplugError as error:
                    raise PullplugError(f"{unit} {place}: {error}") from None
    except (PullplugError, msgspec.DecodeError, RecursionError) as error:
        raise PullplugError(f"{path}: {str(error).rstrip('.')}.") from None
    if not history.transactions:
        raise PullplugError(f"{path} has no list-append transactions.")
    return history.transactions


def _text(path: Path) -> str:
    try:
        with (
            os_errors("read it"),
            (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file,
        ):
            raw = file.read(MAX_BYTES + 1)
    except (EOFError, zlib.error) as error:
        raise PullplugError(f"it cannot be unpacked: {error}") from None
    if len(raw) > MAX_BYTES:
        raise PullplugError(f"it is over {MAX_BYTES >> 30} GB, the limit for a history.")
    return decode(raw)


def _operations(text: str) -> tuple[str, Iterable[tuple[int, Any]]]:
    """What the places are counted in, and each operation with its place."""
    if not (start := _JSON.match(text)):
        return "line", edn.read_items(text)
    # Decoded one at a time, since all at once would take several times the memory.
    data = text.encode()
    try:
        if start[1]:
            parts = msgspec.json.decode(data, type=list[msgspec.Raw])
        else:
            parts = msgspec.json.Decoder(msgspec.Raw).decode_lines(data)
    except msgspec.DecodeError as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = data.count(b"\n", 0, int(byte[1]) if byte else len(data.rstrip())) + 1
        raise PullplugError(f"line {line}: {error}") from None
    return "operation", enumerate(map(msgspec.json.decode, parts), 1)


class _Pairing:
    """Joins each invocation with its process's next operation, which completes it."""

    def __init__(self) -> None:
        self.transactions: list[Transaction] = []
        self._open: dict[Hashable, Transaction] = {}
        self._last_ended: dict[Hashable, float] = {}
        self._reads: dict[Elements, Elements] = {}
        self._count = -1

    def add(self, operation: Any) -> None:
        self._count += 1
        if type(operation) is not dict or "type" not in operation:
            raise PullplugError(
                "this is not an operation, such as "
                "{:type :ok, :process 0, :value [[:append 1 2] [:r 1 [2]]]}."
            )
        kind, process = str(operation["type"]).lstrip(":"), operation.get("process", "")
        if kind != "invoke" and kind not in _OUTCOMES:
            raise PullplugError(f"the type is invoke, ok, fail or info, and not {kind[:40]!r}.")
        if process in ("nemesis", ":nemesis"):
            return
        if type(process) not in _SCALARS and process is not None:
            raise PullplugError("a process is a number or a name.")
        value, transaction = operation.get("value"), self._open.pop(process, None)
        is_other = operation.get("f") not in ("txn", ":txn", None) and type(value) is not list
        if is_other and transaction is None:
            return  # Something like a fault or a wait.
        if kind == "invoke" and transaction:
            raise PullplugError(
                f"process {process} begins a transaction while its last one has no outcome."
                if process not in ("", None)
                else "transactions overlap here, so each operation needs its process."
            )
        if transaction is None:
            # With no invocation, all that is known is that it began after the process's last.
            began = self._count if kind == "invoke" else self._last_ended.get(process, -1) + 0.5
            transaction = Transaction(0, process, Outcome.UNKNOWN, [], began, math.inf)
            self.transactions.append(transaction)
        index = operation.get("index")
        transaction.number = index if type(index) is int else self._count
        if kind == "invoke":
            transaction.steps = self._steps(value, kind)
            self._open[process] = transaction
            return
        transaction.outcome, transaction.ended = _OUTCOMES[kind], self._count
        transaction.node = str(operation.get("node") or "")
        if kind == "ok":
            self._last_ended[process] = self._count
            transaction.steps = self._steps(value, kind)
        elif type(value) is list and (kind == "info" or not transaction.steps):
            steps = self._steps(value, kind)
            # A client may record only the steps that it got to.
            transaction.steps = steps + transaction.steps[len(steps) :]

    def _steps(self, value: Any, kind: str) -> list[Step]:
        if type(value) is not list:
            raise PullplugError("the value is not a list of steps, such as [[:append 1 2]].")
        steps: list[Step] = []
        for step in value:
            if type(step) is not list or len(step) != 3 or type(step[1]) not in _SCALARS:
                raise _bad_step(step)
            verb, key, argument = step
            if verb in (APPEND, ":append") and type(argument) in _SCALARS:
                steps.append((APPEND, key, argument))
            elif verb not in (READ, ":r") or not (argument is None or type(argument) is list):
                raise _bad_step(step)
            elif argument and kind != "invoke":
                if not _SCALARS.issuperset(map(type, argument)):
                    raise _bad_step(step)
                elements = tuple(argument)
                steps.append((READ, key, self._reads.setdefault(elements, elements)))
            else:
                # Nothing is an empty list only where the read is known to have been answered.
                steps.append((READ, key, () if kind == "ok" else None))
        return steps


def _bad_step(step: object) -> PullplugError:
    shown = msgspec.json.encode(step).decode()[:80]
    return PullplugError(
        f"{shown} is not a list-append step. Those are [append KEY ELEMENT] and [r KEY LIST]."
    )


def edn_lines(history: Sequence[Transaction]) -> Iterator[str]:
    for operation in _exported(history):
        steps = " ".join(
            f"[:{verb} {key} {_edn(value)}]" for verb, key, value in operation["value"]
        )
        yield _EDN_LINE.format(steps, msgspec.json.encode(operation["node"]).decode(), **operation)


def json_lines(history: Sequence[Transaction]) -> Iterator[str]:
    """One array, as elle-cli reads it."""
    yield "["
    for operation in _exported(history):
        yield f"{',' if operation['index'] else ''}\n{msgspec.json.encode(operation).decode()}"
    yield "\n]\n"


def _edn(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{' '.join(map(str, value))}]"
    return "nil" if value is None else str(value)


def _exported(history: Sequence[Transaction]) -> Iterator[dict[str, Any]]:
    """The operations of transactions whose clients, keys and elements are numbers, in time order.

    At the same moment an invocation comes first, so that no order is claimed that was not seen.
    """
    moments = [(each.began, False, place) for place, each in enumerate(history)]
    moments += [(each.ended, True, p) for p, each in enumerate(history) if each.ended < math.inf]
    for index, (moment, is_end, place) in enumerate(sorted(moments)):
        transaction = history[place]
        answered = is_end and transaction.outcome is Outcome.ACKNOWLEDGED
        yield {
            "index": index,
            "time": round(moment * _NANOSECONDS),
            "type": _TYPES[transaction.outcome] if is_end else "invoke",
            "process": transaction.client,
            "f": "txn",
            "value": [
                (verb, key, value if answered or verb == APPEND else None)
                for verb, key, value in transaction.steps
            ],
            "node": transaction.node,
        }
