"""Tags, then InterTC's boxes and description. The same steps serve an incident and a whole recording."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TypeVar

import numpy as np

from keenwatch.analysis.job import Job
from keenwatch.core.methods.boxes import Box
from keenwatch.stages.messages import LocateRequest, Shot, ShowRequest
from keenwatch.video.pictures import to_jpeg, with_boxes
from keenwatch_client.v1 import keenwatch_pb2 as pb

T = TypeVar("T")


def spread(items: Sequence[T], count: int, best: T) -> list[T]:
    """Up to `count` items, evenly spaced. Where there is room for one only, it is `best`."""
    if count == 1:
        return [best]
    return [items[index] for index in np.unique(np.linspace(0, len(items) - 1, count).round().astype(int))]


def show(job: Job, shots: Sequence[Shot], tags: Sequence[str] = ()) -> ShowRequest:
    stills = tuple(replace(shot, nearby=()) for shot in shots)
    return ShowRequest(stills, tuple(tags), job.camera.site_prior or "", job.camera.context)


async def find_tags(job: Job, shots: Sequence[Shot], *, alarmed: bool) -> tuple[str, ...]:
    (tags,) = await job.stages.describer.tag([replace(show(job, shots), alarmed=alarmed)])
    return tags


@dataclass(frozen=True)
class Explanation:
    located: Sequence[Shot]
    boxes: Sequence[Box]
    description: str

    def write_to(self, incident: pb.Incident) -> None:
        incident.description = self.description
        del incident.boxes[:], incident.snapshots[:]
        incident.boxes.extend(pb.Box(**asdict(box)) for box in self.boxes)
        incident.snapshots.extend(pb.Snapshot(time_s=s.time_s, jpeg=to_jpeg(s.picture)) for s in self.located)


async def explain(job: Job, located: Sequence[Shot], described: Sequence[Shot], tags: Sequence[str]) -> Explanation:
    """Box the `located` shots, then describe them together with the `described` ones."""
    requests = [LocateRequest(shot, tuple(tags)) for shot in located]
    boxes = [box for box in await job.stages.localizer.locate(requests) if box] if requests else []
    shots = {shot.time_s: shot for shot in described}
    for shot in located if job.profile.review.draw_boxes else ():
        if drawn := [box for box in boxes if box.time_s == shot.time_s]:
            # A boxed frame takes the place of the nearest plain one, which keeps the count of frames.
            if plain := [time_s for time_s, other in shots.items() if not other.boxed]:
                del shots[min(plain, key=lambda time_s: abs(time_s - shot.time_s))]
            shots[shot.time_s] = Shot(shot.time_s, with_boxes(shot.picture, drawn), boxed=True)
    (description,) = await job.stages.describer.describe([show(job, [shots[t] for t in sorted(shots)], tags)])
    return Explanation(located, boxes, description)
