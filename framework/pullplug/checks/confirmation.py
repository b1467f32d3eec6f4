"""Says which model of a disk produced a finding, and whether a kernel has confirmed it."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pullplug.results.causes import Symptom
from pullplug.results.model import Fault, Finding, Kind

POSIX = "--fs-model=posix"


def with_origin(finding: Finding, earlier: Iterable[Fault]) -> Finding:
    """Record in a finding what made the disk faults that came before it."""
    for fault in (fault for fault in earlier if fault.landed):
        finding = replace(
            finding,
            fs_model=fault.fs_model or finding.fs_model,
            real_fs=fault.real_fs or finding.real_fs,
            tap_only=fault.tap_only or finding.tap_only,
        )
        is_of_logs = finding.kind in (Kind.NO_RECOVERY, Kind.BINLOG_MISMATCH, Kind.LOST_WRITE)
        is_unexplained = not (finding.settings or finding.causes) and finding.node == fault.node
        if fault.fs_model == "posix" and fault.undone_logs and is_of_logs and is_unexplained:
            why = f"The cut undid the name of {fault.undone_logs[0]}, whose folder was not synced."
            finding = replace(finding, message=f"{finding.message} {why}", settings=[POSIX])
    return finding


def confirmations(findings: Iterable[Finding]) -> Iterator[str]:
    """Write a sentence for each origin that the findings have, except those of a control."""
    sentences = (
        _confirmation(finding)
        for finding in findings
        if not finding.expected and (finding.settings or finding.symptom != Symptom.APPLICATION)
    )
    return filter(None, dict.fromkeys(sentences))


def _confirmation(finding: Finding) -> str:
    if finding.tap_only:
        model = f"The {finding.fs_model} model" if finding.fs_model else "The I/O tap"
        return (
            f"{model} produced this by simulating {finding.tap_only}. No kernel has confirmed it, "
            "and --real-fs cannot, since a file system's shutdown does not cause that. Say so in "
            "a bug report."
        )
    if finding.real_fs:
        return (
            f"A kernel has confirmed this: it followed the shutdown of a real {finding.real_fs} on "
            "a loop device, and no model took part."
        )
    if finding.fs_model:
        return (
            f"The {finding.fs_model} model of a power cut produced this, and no kernel has "
            "confirmed it in this run. As root, `pullplug replay BUNDLE --real-fs "
            f"{closest_real_fs(finding.fs_model)}` tries it on a real file system."
        )
    return ""


def closest_real_fs(fs_model: str) -> str:
    return "xfs" if fs_model == "xfs" else "ext4"
