"""What one mark does for a camera that alarms wrongly, and what it costs in events.

Each calm camera's footage is cut in two. The sensitivity goes up until ten cameras alarm in the first half, and the
first incident of each is marked as a false alarm. Then come the second half, and events: cut into the camera's
stream, and pasted over the middle of its picture.
"""

import asyncio
import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from clips import PARTS, Clip
from footage import Played, cached_service, first_alarms, frames_of, parser_for, play
from keenwatch.analysis.service import Service
from keenwatch.core.marks import Mark
from keenwatch.core.stream_state import StreamState
from keenwatch.video.pictures import Picture
from keenwatch.video.reader import Frame

CAMERAS = 10
STEP = 0.1
MOST_CLIPS = 6
MOMENTS = 8
EVENTS_A_CAMERA = 2
EVENT_S = 4
PASTED_SHARE = 0.6

Stretch = tuple[Clip, float, float]


def halves(clips: Sequence[Clip]) -> tuple[list[Stretch], list[Stretch]]:
    if len(clips) > 1:
        whole = [(clip, 0.0, np.inf) for clip in clips[:MOST_CLIPS]]
        return whole[: len(whole) // 2], whole[len(whole) // 2 :]
    middle_s = max(frame.time_s for frame in frames_of(clips[0].path)) // 4 * 2
    return [(clips[0], 0, middle_s)], [(clips[0], middle_s, np.inf)]


async def play_all(service: Service, stretches: Sequence[Stretch], state: StreamState, level: float) -> list[Played]:
    played: list[Played] = []
    for clip, start_s, end_s in stretches:
        frames = frames_of(clip.path, start_s, end_s)
        played.append(await play(service, frames, played[-1].state if played else state, sensitivity=level))
    return played


def false_alarm(played: Played) -> Mark:
    first = played.incidents[0]
    inside = [w for w in played.windows if first.start_s < w.window.end_s <= first.end_s]
    return Mark("first", False, tuple(w.moment for w in sorted(inside, key=lambda w: -w.score)[:MOMENTS]))


def pasted(event: Iterator[Frame], scene: Picture) -> Iterator[Frame]:
    def render(frame: Frame, max_pixels: int) -> Picture:
        image = Image.fromarray(scene)
        width, height = (round(side * PASTED_SHARE) for side in image.size)
        corner = (image.width - width) // 2, (image.height - height) // 2
        image.paste(Image.fromarray(frame.render(max_pixels)).resize((width, height)), corner)
        return np.asarray(image)

    return (replace(frame, render=partial(render, frame)) for frame in event)


async def main() -> None:
    arguments = parser_for(__doc__).parse_args()
    service, clips = cached_service(arguments), PARTS[arguments.part]
    calm = sorted((clip for clip in clips if clip.kind == "calm"), key=lambda clip: clip.camera)
    cameras = [halves([*own]) for _, own in itertools.groupby(calm, lambda clip: clip.camera)]
    for level in itertools.count(STEP, STEP):
        firsts = [(await play_all(service, first, StreamState(), level), later) for first, later in cameras]
        if len(alarming := [each for each in firsts if any(played.incidents for played in each[0])]) >= CAMERAS:
            break
    alarming = sorted(alarming, key=lambda each: -max(w.score for played in each[0] for w in played.windows))[:CAMERAS]
    events = itertools.cycle(await first_alarms(service, clips))
    counts = {"unmarked": Counter[str](), "marked": Counter[str]()}
    for first, later in alarming:
        mark = false_alarm(next(played for played in first if played.incidents))
        scene = next(frames_of(later[0][0].path, later[0][1])).render(service.profile.sampling.max_pixels)
        spliced = [*itertools.islice(events, EVENTS_A_CAMERA)]
        for name, state in (("unmarked", first[-1].state), ("marked", replace(first[-1].state, marks=(mark,)))):
            counts[name]["quiet later"] += not any(p.incidents for p in await play_all(service, later, state, level))
            for clip, start_s in spliced:
                event = partial(frames_of, clip.path, start_s, start_s + EVENT_S)
                for way, frames in (("cut in", event()), ("pasted", pasted(event(), scene))):
                    counts[name][way] += bool((await play(service, frames, state, sensitivity=level)).incidents)
    report = {"sensitivity": round(level, 2), "cameras": CAMERAS, "events": CAMERAS * EVENTS_A_CAMERA}
    print(json.dumps(report | counts))


if __name__ == "__main__":
    asyncio.run(main())
