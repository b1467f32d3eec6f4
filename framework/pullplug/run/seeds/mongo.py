"""Prepares a seed from a MongoDB dbPath or a mongodump."""

import contextlib
import re
import subprocess

from pullplug.engines.data import mongo_data
from pullplug.engines.data.source import DataKind, unpacked
from pullplug.engines.mongo.session import as_mongo
from pullplug.nodes.startup import NotUp
from pullplug.run.seeds.workshop import WORK_SECONDS, Workshop
from pullplug.text import Progress

_CHUNK = 1 << 20
# What follows a brace in mongorestore's complaint is a document or its key.
_QUOTED_KEY = re.compile(r"(dup key: )?\{.*")


def load_dump(shop: Workshop) -> None:
    """Fill the workshop's empty server with mongorestore, and leave it running."""
    shop.configure(mongo_data.WHILE_PREPARING)
    shop.start()
    argv = mongo_data.restore_command(shop.source, shop.node.sandbox.endpoint)
    log, progress = shop.scratch / "mongorestore.log", Progress("loading your dump")
    with (
        log.open("wb") as output,
        subprocess.Popen(argv, 0, stdin=subprocess.PIPE, stdout=output, stderr=output) as tool,
    ):
        assert tool.stdin
        if shop.source.kind == DataKind.MONGO_ARCHIVE:
            with unpacked(shop.source.path) as archive, contextlib.suppress(BrokenPipeError):
                while chunk := archive.read(_CHUNK):
                    progress.advance(tool.stdin.write(chunk))
        tool.stdin.close()

        def ended() -> bool:
            progress.advance(0)
            return tool.poll() is not None

        shop.node.deadlines.until(ended, "mongorestore to end", WORK_SECONDS, interval=0.05)
    lines = log.read_text(errors="replace").splitlines() or [""]
    if tool.returncode or not re.search(r"\b0 document\(s\) failed", lines[-1]):
        said = next((line for line in lines if "Failed:" in line), lines[-1]).partition("\t")[2]
        shown = _QUOTED_KEY.sub("", said)
        raise shop.refusal(f"mongorestore said: {shown[:400]}")
    _cut_ties(shop)


def adopt_db_path(shop: Workshop) -> None:
    """Recover the copy that the workshop has, and leave its server running."""
    node, shop.likely_cause = shop.node, mongo_data.likely_cause
    shop.fixed += mongo_data.layout_options(shop.source.path)
    shop.configure((*mongo_data.WHILE_PREPARING, *mongo_data.REPLAY_OPLOG))
    # Only a server can tell whether there is an oplog, and with none it refuses these options.
    failure = None
    try:
        shop.start()
        node.stop()
    except NotUp as error:
        node.give_up()
        failure = shop.refusal(f"it {error}")
    shop.configure(mongo_data.WHILE_PREPARING)
    shop.start()
    with node.admin() as admin:
        if failure and mongo_data.is_member(as_mongo(admin.session)):
            raise failure
    _cut_ties(shop)


def _cut_ties(shop: Workshop) -> None:
    with shop.node.admin(WORK_SECONDS) as admin:
        for note in mongo_data.cut_ties(as_mongo(admin.session)):
            shop.note(note)
