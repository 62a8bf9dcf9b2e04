"""An incident's findings in its protobuf message, which is also how they are stored."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from keenwatch.core.incident import Finding, Snapshot
from keenwatch.core.methods.boxes import Box
from keenwatch_client.v1 import keenwatch_pb2 as pb


def write_findings(message: pb.Incident, findings: Sequence[Finding]) -> None:
    """The incident's own words are the latest finding's. It has the boxes and snapshots of all, latest first."""
    del message.findings[:], message.boxes[:], message.snapshots[:]
    for finding in findings:
        times = [snapshot.time_s for snapshot in finding.snapshots]
        words = {"tags": finding.tags, "description": finding.description}
        message.findings.add(start_s=finding.start_s, end_s=finding.end_s, snapshot_times_s=times, **words)
        message.tags[:], message.description = finding.tags, finding.description
    shown: set[float] = set()
    for finding in reversed(findings):
        message.boxes.extend(pb.Box(**asdict(box)) for box in finding.boxes if box.time_s not in shown)
        message.snapshots.extend(pb.Snapshot(**asdict(each)) for each in finding.snapshots if each.time_s not in shown)
        shown.update(snapshot.time_s for snapshot in finding.snapshots)


def findings_of(message: pb.Incident) -> tuple[Finding, ...]:
    listed: Iterable[pb.Finding] = message.findings
    if not listed and message.description:  # Stored by release 0.1, which kept one finding and not its time.
        whole = pb.Finding(start_s=message.start_s, end_s=message.end_s, tags=message.tags)
        whole.description, whole.snapshot_times_s[:] = message.description, [s.time_s for s in message.snapshots]
        listed = [whole]
    boxes = [Box(box.time_s, box.x1, box.y1, box.x2, box.y2, box.confidence) for box in message.boxes]
    snapshots = [Snapshot(each.time_s, each.jpeg, each.address) for each in message.snapshots]
    return tuple(
        Finding(
            each.start_s,
            each.end_s,
            tuple(each.tags),
            each.description,
            tuple(box for box in boxes if box.time_s in each.snapshot_times_s),
            tuple(snapshot for snapshot in snapshots if snapshot.time_s in each.snapshot_times_s),
        )
        for each in listed
    )
