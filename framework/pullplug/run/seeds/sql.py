"""Prepares a seed from an SQL server's datadir, backup or dump."""

import os
import signal
from dataclasses import replace

from pullplug.engines.data import sql_takeover
from pullplug.engines.data.source import DataKind
from pullplug.engines.data.sql_datadir import SqlDatadir
from pullplug.engines.data.sql_dump import DumpLoader
from pullplug.engines.sql.session import as_sql
from pullplug.engines.sql.tools import SqlTools, tool_environment
from pullplug.nodes.startup import NotUp, Startup
from pullplug.run.seeds.workshop import WORK_SECONDS, Workshop
from pullplug.runtimes.confinement.bounds import lies_in
from pullplug.runtimes.sandbox import Launch, SandboxRequest


def load_dump(shop: Workshop) -> None:
    """Fill the workshop's empty server, and leave it running."""
    node, source = shop.node, shop.source
    shop.configure((*sql_takeover.WHILE_PREPARING, ("innodb_doublewrite", "OFF")))
    shop.start()
    with node.admin(WORK_SECONDS) as admin:
        loader = DumpLoader(
            as_sql(admin.session), shop.note, node.engine.identity.family == "mariadb"
        )
        load = loader.load_mydumper if source.kind == DataKind.MYDUMPER else loader.load_file
        load(source.path)
    # The dump may have replaced the accounts and the plugins.
    _shut_down(shop)
    _take_over(shop, SqlDatadir({}))


def adopt_datadir(shop: Workshop, datadir: SqlDatadir) -> None:
    """Recover the copy that the workshop has, and leave its server running."""
    shop.fixed += datadir.options
    shop.node.reconfigure(elsewhere=tuple(datadir.elsewhere))
    for note in datadir.notes:
        shop.note(note)
    _take_over(shop, datadir)


def _take_over(shop: Workshop, datadir: SqlDatadir) -> None:
    node, server = shop.node, shop.node.engine.identity
    shop.likely_cause = sql_takeover.likely_cause
    try:
        _unlock(shop, datadir)
    except NotUp:
        if not (setting := sql_takeover.setting_asked_for(node.boot.lines())):
            raise
        shop.fixed.append(setting)
        _unlock(shop, datadir)
    shop.configure(sql_takeover.WHILE_PREPARING)
    shop.start()
    tools = SqlTools(node.engine.build, server)
    if datadir.older and (argv := tools.finish_upgrade(node.sandbox.layout)):
        _upgrade(shop, argv)
    with node.admin(WORK_SECONDS) as admin:
        db = as_sql(admin.session)
        outside = sql_takeover.files_outside(db, server)
        if outside := [p for p in outside if not lies_in(os.path.realpath(p), datadir.elsewhere)]:
            raise shop.refusal(f"it has a tablespace outside its folder, {outside[0]}")
        for note in sql_takeover.cut_ties(db, server):
            shop.note(note)
        admin.create_harness_tables()
        shop.fixed.append(sql_takeover.NO_REMOTE_TABLES)
        if db.value("SELECT COUNT(*) FROM information_schema.events"):
            shop.fixed.append(sql_takeover.NO_EVENTS)
            shop.note("The event scheduler was off, so its events did not run.")


def _unlock(shop: Workshop, datadir: SqlDatadir) -> None:
    """One boot that recovers the files and lets root in. It takes no connection of ours."""
    node, layout = shop.node, shop.node.sandbox.layout
    shop.configure((*sql_takeover.WHILE_PREPARING, *datadir.binlog_options()))
    launch = node.engine.launch(layout, node.setup, tapped=False)
    flags = ["--skip-grant-tables", f"--init-file={layout.run / sql_takeover.SCRIPT}"]
    files = {**launch.files, sql_takeover.SCRIPT: sql_takeover.unlock_script(node.engine.identity)}
    argv = [*launch.argv, *flags]
    boot = node.execute(replace(launch, argv=argv, files=files))
    startup = Startup(node, NotUp)
    startup.wait(lambda: node.engine.logs.ready in "".join(boot.lines()), "it was ready")
    shop.finish_recovery(startup)
    _shut_down(shop)


def _shut_down(shop: Workshop) -> None:
    shop.node.boot.process.signal(signal.SIGTERM)
    Startup(shop.node, NotUp).until_exit("it had shut down")


def _upgrade(shop: Workshop, argv: list[str]) -> None:
    node, log = shop.node, shop.scratch / "upgrade.log"
    node.sandbox.local_root()  # A container's socket is out of a program's reach.
    tool = shop.runtime.sandbox(SandboxRequest("upgrade"))
    process = tool.start(Launch(argv, env=tool_environment(tool.layout)), log, tapped=False)
    node.deadlines.until(lambda: process.status() is not None, "the upgrade to end", WORK_SECONDS)
    if process.status():
        raise shop.refusal(f"its upgrade failed: {log.read_text(errors='replace')[-300:]}")
