"""What a ticket has to say of one failure, before any tracker's markup."""

from dataclasses import dataclass

from pullplug.checks.confirmation import confirmations, with_origin
from pullplug.engines.config.advice import remedy
from pullplug.reports.bundle.instructions import Instruction
from pullplug.reports.logs import Excerpt
from pullplug.reports.naming import by_server, case_key, case_name, is_of_a_sweep
from pullplug.results.causes import Symptom
from pullplug.results.model import Cell, FaultKind, Finding, Kind, Result, Verdict, lead_finding

_PROMISES: dict[str, str] = {
    Kind.LOST_WRITE: "Every write that the server acknowledged is there after the fault.",
    Kind.PHANTOM_WRITE: "No write that was refused, rolled back or never sent is there.",
    Kind.PARTIAL_TRANSACTION: "Each transaction or statement is applied whole or not at all.",
    Kind.CHANGED_DATA: "Every row, and every result, is the same after the fault as before it.",
    Kind.CORRUPTION: "Tables, their indexes and their files are intact and agree.",
    Kind.NO_RECOVERY: "The server starts again, recovers and takes writes.",
    Kind.SLOW_RECOVERY: "The server takes writes again within the limit that was set.",
    Kind.UNEXPECTED_CRASH: "The server does not crash or fail an assertion.",
    Kind.BINLOG_MISMATCH: "The binlog and its GTIDs hold exactly what the storage engine does.",
    Kind.DIVERGENCE: "All nodes hold the same data.",
    Kind.MINORITY_WRITE: "A node that is cut off from its quorum acknowledges no write.",
    Kind.ISOLATION_ANOMALY: "Transactions show no anomaly that their isolation level forbids.",
    Kind.STALE_READ: "A transaction sees every write that was acknowledged before it began.",
    Kind.LOST_UPDATE: "Of two transactions that conflict, at most one commits.",
}
_OF_AN_APPLICATION = (
    "The application stays at work, every key that it confirms is stored, and none is stored twice."
)
_NAMES = {
    "ext4": "By the ext4 model, so were the creates, renames and unlinks since the last sync that "
    "commits ext4's journal.",
    "xfs": "By the xfs model, so were the creates, renames and unlinks since the last sync that "
    "forces XFS's log.",
    "posix": "By the posix model, so was each create, rename and unlink whose directory had not "
    "been synced. ext4 and XFS keep more than that.",
    "data-only": "By the data-only model, every create, rename and unlink was kept.",
}


@dataclass(frozen=True)
class ServerOutcomes:
    """How one server fared in one case."""

    server: str
    version: str
    runs: int
    hits: int
    passes: int

    def __str__(self) -> str:
        other = self.runs - self.hits - self.passes
        ways = {"failed this way": self.hits, "passed": self.passes, "ended otherwise": other}
        counts = ", ".join(f"{count} of {self.runs} {way}" for way, count in ways.items() if count)
        return f"{self.server}: {counts}"


@dataclass(frozen=True)
class FailureSummary:
    result: Result
    tallies: list[ServerOutcomes]
    """The result's own server comes first."""
    host: dict[str, Cell]
    option_file: str
    steps: list[Instruction]
    traces: list[Excerpt]
    logs: list[Excerpt]
    attachment: str
    cut: list[str]

    @property
    def finding(self) -> Finding:
        return lead_finding(self.result)

    @property
    def expected(self) -> str:
        if self.finding.symptom == Symptom.APPLICATION:
            return _OF_AN_APPLICATION
        return _PROMISES.get(self.finding.kind, "The scenario's own checks hold.")

    @property
    def affected(self) -> str:
        return ", ".join(dict.fromkeys(t.version for t in self.tallies if t.hits and t.version))

    @property
    def environment(self) -> str:
        return ", ".join(f"{k.replace('_', ' ')} {v}" for k, v in self.host.items() if v)

    @property
    def hit_rate(self) -> str:
        result, own = self.result, self.tallies[0]
        if result.live_hits:
            hits, runs = result.live_hits
            return (
                f"Hit rate: {hits} of {runs} when it was crashed live on this version. It was "
                "found by recovering the files as they were at a recorded file call."
            )
        if is_of_a_sweep(result):
            return (
                "Hit rate: not measured. It was found by recovering the files as they were at a "
                "recorded file call, and was not crashed live."
            )
        return (
            f"Hit rate: {own.hits} of {own.runs} on this version, in the scenario "
            f"{case_name(result)} of {result.scenario.partition('::')[0]}."
        )

    @property
    def settings(self) -> str:
        """The few that bear on the finding, as the server reported them."""
        promised = (each for report in self.result.isolation for each in report.promise.settings)
        durability = (f"{name}={value}" for name, value in self.result.settings.items())
        return "\n".join(dict.fromkeys([*self.finding.settings, *promised, *durability]))

    @property
    def against_filing(self) -> str:
        """Why the vendor should not get this ticket; empty if nothing speaks against it."""
        finding = self.finding
        if finding.settings:
            remedies = " ".join(remedy(each, self.result.config) for each in finding.settings)
            return (
                f"Do not file this as a bug. With {' and '.join(finding.settings)} this is "
                f"documented behaviour. {remedies}"
            )
        if finding.symptom == Symptom.APPLICATION:
            return (
                "Do not file this with the server's vendor. This is about what the application "
                "confirmed and stored. It shows no bug in the server."
            )
        if finding.known:
            return f"Look for a report before you file. This is already known: {finding.known}"
        return ""

    def caveats(self) -> list[str]:
        """Say whether the fault was simulated, and how the finding was confirmed."""
        simulated = dict.fromkeys((f.kind, f.fs_model) for f in self.result.faults if f.simulated)
        sentences = [
            "The power cut was simulated: the server got SIGKILL, and what it had written to each "
            f"file since its last fsync of that file was undone. "
            f"{_NAMES.get(model or 'data-only', '')} No hardware lost power."
            if kind == FaultKind.POWER_CUT
            else f"The {kind.replace('_', ' ')} was simulated; no hardware failed."
            for kind, model in simulated
        ] or ["It happened on a running server, and no fault was simulated."]
        # Results from before there were models have only their faults to tell by.
        faults = () if self.result.fs_model else self.result.faults
        sentences += confirmations([with_origin(self.finding, faults)])
        if self.against_filing:
            return sentences
        if self.finding.symptom == Symptom.ISOLATION:
            sentences.append("No setting that pullplug knows of allows this at this level.")
        else:
            sentences.append("No durability setting that pullplug knows of allows this.")
        return sentences


def fails_alike(result: Result, other: Result) -> bool:
    wanted = lead_finding(result).kind
    return other.verdict in (Verdict.FAIL, Verdict.KNOWN) and any(
        finding.kind == wanted and not finding.expected for finding in other.findings
    )


def tallies(result: Result, results: list[Result]) -> list[ServerOutcomes]:
    ran = [r for r in results if case_key(r) == case_key(result) and r.verdict != Verdict.SKIP]
    ran.sort(key=lambda other: other.dbms.label != result.dbms.label)
    found = []
    for label, repeats in by_server(ran).items():
        dbms = repeats[0].dbms
        alias = "" if label.startswith(f"{dbms.family}:") else f" ({label})"
        # A tracker's field takes only its own product's versions.
        version = dbms.version if dbms.family == result.dbms.family else ""
        hits = sum(fails_alike(result, other) for other in repeats)
        passes = sum(other.verdict == Verdict.PASS for other in repeats)
        server = f"{dbms.family} {dbms.version}{alias}"
        found.append(ServerOutcomes(server, version, len(repeats), hits, passes))
    return found
