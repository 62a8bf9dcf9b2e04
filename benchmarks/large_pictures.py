"""Whether the events that are found alone are still found as part of a larger picture, and what then alarms wrongly.

alone   stretched to the 640 x 360 of the other two, as a control
half    beside a calm scene, in 32:9
ninth   one of a 3 x 3 grid in 1920 x 1080, among eight busy calm scenes

An alarm counts only if the glance was looking at the event's part of the picture.
"""

import asyncio
import itertools
import json
import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np
from PIL import Image

from clips import PARTS, Clip
from footage import cached_service, first_alarms, frames_of, parser_for, play
from keenwatch.analysis.scoring.scored import Scored
from keenwatch.core.methods.views import motion_between
from keenwatch.video.pictures import Picture, fitted_size, thumbnail
from keenwatch.video.reader import Frame
from keenwatch.video.sampler import Sampler

TILE = (640, 360)
LAYOUTS = {"alone": (1, 1), "half": (2, 1), "ninth": (3, 3)}
STEP_S = 0.5
BUSY_MOTION = 0.02
CALM_TILES = 20
EVENT_TILES = 17


def tiles(clip: Clip, start_s: float = 0) -> Iterator[Picture]:
    sampler = Sampler(STEP_S, lambda frame: np.asarray(Image.fromarray(frame.render(10**9)).resize(TILE)))
    return (sample.picture for sample in sampler.over(frames_of(clip.path, start_s)))


@cache
def backdrop(clip: Clip) -> list[Picture]:
    """Its first 10 s, forwards and then backwards, so that it can be repeated with no cut."""
    pictures = [*itertools.islice(tiles(clip), CALM_TILES)]
    return pictures + pictures[-2:0:-1]


def place_of(layout: str, seed: str) -> int:
    return random.Random(seed).randrange(math.prod(LAYOUTS[layout]))


def is_on_the_event(window: Scored, layout: str, seed: str) -> bool:
    if (sight := window.glanced.sight) is None:
        return True
    (across, down), crop = LAYOUTS[layout], sight.focus.crop
    row, column = divmod(place_of(layout, seed), across)
    return (
        crop.x1 < (column + 0.8) / across
        and crop.x2 > (column + 0.2) / across
        and crop.y1 < (row + 0.8) / down
        and crop.y2 > (row + 0.2) / down
    )


def composed(subject: Sequence[Picture], others: Sequence[Clip], layout: str, seed: str) -> Iterator[Frame]:
    across, down = LAYOUTS[layout]
    grid = [backdrop(clip) for clip in random.Random(seed).sample(others, across * down - 1)]
    grid.insert(place_of(layout, seed), [*subject])

    def render(index: int, max_pixels: int) -> Picture:
        shown = [pictures[index % len(pictures)] for pictures in grid]
        image = Image.fromarray(np.vstack([np.hstack(shown[y * across : (y + 1) * across]) for y in range(down)]))
        return np.asarray(image.resize(fitted_size(*image.size, max_pixels)))

    return (Frame(index, index * STEP_S, 0, partial(render, index)) for index in range(len(subject)))


async def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--layouts", nargs="*", choices=LAYOUTS, default=[*LAYOUTS])
    arguments = parser.parse_args()
    service, clips = cached_service(arguments), PARTS[arguments.part]
    # Backdrops raise nothing alone, so that an alarm comes from the event or from the larger picture itself.
    calm = [
        clip
        for clip in {clip.camera: clip for clip in clips if clip.kind == "calm"}.values()
        if motion_between([*map(thumbnail, backdrop(clip))]).mean() > BUSY_MOTION
        and not (await play(service, frames_of(clip.path))).incidents
    ]
    events = [  # Only the 8 s around each one's first alarm.
        (clip, [*itertools.islice(tiles(clip, max(0, start_s - 2)), EVENT_TILES)])
        for clip, start_s in await first_alarms(service, clips)
    ]
    for layout in arguments.layouts:
        found, total = Counter[str](), Counter(clip.kind for clip, _ in events)
        for clip, subject in events:
            played = await play(service, composed(subject, calm, layout, clip.camera))
            found[clip.kind] += any(w.score > 0 and is_on_the_event(w, layout, clip.camera) for w in played.windows)
        wrong = 0
        for clip in calm:
            subject = backdrop(clip)[:EVENT_TILES]
            wrong += bool((await play(service, composed(subject, calm, layout, clip.camera))).incidents)
        report = {"found": f"{found.total()} of {total.total()}"} | {k: f"{found[k]} of {total[k]}" for k in total}
        print(json.dumps({layout: report | {"alarming with no event": f"{wrong} of {len(calm)}"}}), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
