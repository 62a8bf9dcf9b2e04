"""The evaluation footage, and a way to play it through the product with models that remember their answers."""

import argparse
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cached_engine import CachedEngine, CachedMatcher
from clips import DATA, PARTS, Clip, hashed
from keenwatch.analysis.events import Event, IncidentChange
from keenwatch.analysis.scoring.scored import Scored
from keenwatch.analysis.service import Service
from keenwatch.config.calibrations import phrases_key
from keenwatch.config.profile import Profile
from keenwatch.config.settings import load_settings
from keenwatch.config.tiers import Phrases
from keenwatch.core.methods.incidents import Episode
from keenwatch.core.modes import Mode
from keenwatch.core.stream_state import StreamState
from keenwatch.core.tables import read_table
from keenwatch.core.threads import each_in_thread
from keenwatch.stages.building import Loader, Stages, loader, local_stages
from keenwatch.video.reader import Frame, VideoFile
from keenwatch.video.sampler import TOLERANCE_S
from keenwatch_client.v1 import keenwatch_pb2 as pb

FOOTAGE = DATA / "footage"
BUSY = FOOTAGE / "ucf/Shoplifting039_x264.mp4"
"""A shop with a shoplifter. Something moves in every 2 s of it, and the glance is often in doubt."""
ALARMING = FOOTAGE / "ucf/Fighting033_x264.mp4"
"""A street, with a fight from 19 to 28 s."""
LABELS = {row.text("video"): row.text("label") for row in read_table(FOOTAGE / "labels.csv", ["video", "label"])}


def is_for_choosing(video: str) -> bool:
    return any(clip.path == FOOTAGE / video for clip in PARTS["open"])


def cached_stages(profile: Profile, cache: Path) -> Stages:
    load = loader(profile.models)
    cache.parent.mkdir(parents=True, exist_ok=True)

    def matcher(tier: Phrases) -> CachedMatcher:
        answers = CachedEngine(load.engine(profile.models.scoring), cache)
        return CachedMatcher(load.matcher(tier), phrases_key(tier), answers)

    return local_stages(profile, Loader(lambda name: CachedEngine(load.engine(name), cache), matcher))


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--part", choices=PARTS, default="open", help="choose settings on the open cameras only")
    parser.add_argument("--profile", default="cpu")
    parser.add_argument("--tuning", type=yaml.safe_load, default={}, help="changes to the profile, as YAML")
    parser.add_argument("--sensitivity", type=float)
    parser.add_argument("--cache", type=Path, default=Path("build/answers.db"))
    return parser


def cached_service(arguments: argparse.Namespace) -> Service:
    settings = load_settings(profile=arguments.profile, tuning=arguments.tuning, sensitivity=arguments.sensitivity)
    profile = settings.resolved_profile()
    return Service(settings, profile, cached_stages(profile, arguments.cache))


def frames_of(path: Path, start_s: float = 0, end_s: float = math.inf) -> Iterator[Frame]:
    with VideoFile(path) as video:
        for frame in itertools.takewhile(lambda frame: frame.time_s <= end_s + TOLERANCE_S, video):
            if frame.time_s >= start_s - TOLERANCE_S:
                yield frame


@dataclass(frozen=True)
class Played:
    windows: list[Scored]
    incidents: list[Episode]
    state: StreamState
    """What a camera would take to its next connection."""


async def play(service: Service, frames: Iterable[Frame], state: StreamState | None = None, **options: Any) -> Played:
    spec = service.spec(pb.StreamOptions(stream="camera", scores_only=True, **options), Mode.FILE)
    session, events = service.session(spec, state), list[Event]()
    samples = each_in_thread(spec.sampler().over(frames))
    async for _ in session.sink.events(lambda: session.run(samples, on_event=events.append)):
        pass
    return Played(
        [event for event in events if isinstance(event, Scored)],
        [event.incident.episode for event in events if isinstance(event, IncidentChange) and event.change == "opened"],
        session.snapshot().after_a_break(),
    )


async def first_alarms(service: Service, clips: Iterable[Clip]) -> list[tuple[Clip, float]]:
    """One event that is found from each camera, with the start of the first window that alarms on it."""
    found: dict[str, tuple[Clip, float]] = {}
    for clip in clips:
        if clip.has_event and clip.camera not in found:
            start_s, end_s = clip.span or (0, math.inf)
            for scored in (await play(service, frames_of(clip.path))).windows:
                if scored.score > 0 and scored.window.start_s <= end_s and start_s < scored.window.end_s:
                    found.setdefault(clip.camera, (clip, scored.window.start_s))
    return [found[camera] for camera in sorted(found, key=hashed)]
