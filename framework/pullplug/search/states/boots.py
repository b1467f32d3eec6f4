"""Follows the files and the disk through one crash after another."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from pullplug.crashmodel.calls import FileCall, Found
from pullplug.crashmodel.image import Image
from pullplug.crashmodel.versions import Tree
from pullplug.errors import PullplugError
from pullplug.results.files import inside
from pullplug.results.model import FaultKind
from pullplug.search.states.material import Material
from pullplug.search.states.record import Crash, packed_calls

_NUMBERS_OF_FILES = ("file", "folder", "new_folder", "replaced")


def image_after(crashes: Sequence[Crash], material: Material) -> Image:
    """What the next boot finds. All that a kill left unsynced can still be lost in a later cut."""

    def durable(tree: Tree) -> Image:
        return Image(tree, material.record.model, material.blocks)

    image = durable(material.base)
    for crash in crashes:
        with packed_calls(inside(material.record.folder, crash.calls)) as stored:
            calls = of_next_boot(image, stored)
            for _ in range(crash.number):
                if (call := next(calls, None)) is None:
                    raise PullplugError(f"{crash.calls} is damaged: it ends before the crash.")
                image.apply(call)
        if crash.kind == FaultKind.POWER_CUT:
            image = durable(image.tree(image.disk.cut(crash.seed, crash.unit)))
    return image


def of_next_boot(image: Image, stored: Iterable[FileCall]) -> Iterator[FileCall]:
    """Each boot's tap numbers the files anew. Give them the numbers by which the image knows them.

    Apply each call before asking for the next.
    """
    if not image.disk.files:
        yield from stored
        return
    numbers: dict[int, int] = {}
    unused = count(max(image.disk.files) + 1)
    for call in stored:
        if isinstance(call, Found) and (known := image.number_of(call.path)) is not None:
            numbers[call.file] = known
        theirs = {name: getattr(call, name, None) for name in _NUMBERS_OF_FILES}
        ours = {
            name: numbers.setdefault(number, next(unused))
            for name, number in theirs.items()
            if number is not None
        }
        yield replace(call, **ours)  # type: ignore[arg-type]
