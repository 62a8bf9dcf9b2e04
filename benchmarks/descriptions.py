"""Collect the first description of 40 incidents, each beside its frames, so that they can be checked by looking.

They come from every event and normal clip of the chosen cameras. The rest are false alarms, raised on purpose by
playing the calm clips again with more sensitivity.
"""

import asyncio
import io
import textwrap
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from clips import PARTS, Clip, hashed
from footage import cached_service, frames_of, parser_for
from keenwatch.analysis.events import Event, IncidentChange
from keenwatch.analysis.service import Service
from keenwatch.core.incident import Finding
from keenwatch.core.modes import Mode
from keenwatch.core.threads import each_in_thread
from keenwatch_client.v1 import keenwatch_pb2 as pb

INCIDENTS, ON_A_SHEET, COLUMNS = 40, 10, 4
PICTURE, CELL = (480, 320), (490, 370)


async def first_finding(service: Service, clip: Clip, sensitivity: float) -> Finding | None:
    spec = service.spec(pb.StreamOptions(stream="camera", sensitivity=sensitivity), Mode.FILE)
    session, events = service.session(spec), list[Event]()
    samples = each_in_thread(spec.sampler().over(frames_of(clip.path)))
    async for _ in session.sink.events(lambda: session.run(samples, on_event=events.append)):
        reviewed = (event.incident for event in events if isinstance(event, IncidentChange))
        if found := next((incident.findings[0] for incident in reviewed if incident.findings), None):
            return found
    return None


def sheet(items: list[tuple[str, Finding]]) -> Image.Image:
    page = Image.new("RGB", (COLUMNS * CELL[0], -(-len(items) // COLUMNS) * CELL[1]), "white")
    for index, (name, finding) in enumerate(items):
        x, y = index % COLUMNS * CELL[0], index // COLUMNS * CELL[1]
        page.paste(ImageOps.contain(Image.open(io.BytesIO(finding.snapshots[0].jpeg)), PICTURE), (x, y))
        words = textwrap.fill(f"{name}: {finding.description}", 64)
        ImageDraw.Draw(page).text((x, y + PICTURE[1]), words, "black", font_size=15)
    return page


async def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/descriptions"))
    arguments = parser.parse_args()
    service, items = cached_service(arguments), dict[str, Finding]()
    clips = sorted(PARTS[arguments.part], key=lambda clip: hashed(clip.path.stem))
    plays = [(clip, 0.0) for clip in clips] + [(clip, 3.0) for clip in clips if not clip.has_event]
    for clip, sensitivity in plays:
        is_wanted = len(items) < INCIDENTS and clip.path.stem not in items
        if is_wanted and (finding := await first_finding(service, clip, sensitivity)):
            items[clip.path.stem] = finding
            print(clip.path.stem, clip.kind, sensitivity, finding.tags, finding.description, sep="\t", flush=True)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for first in range(0, len(items), ON_A_SHEET):
        sheet([*items.items()][first : first + ON_A_SHEET]).save(arguments.out / f"{first + 1}.png")


if __name__ == "__main__":
    asyncio.run(main())
