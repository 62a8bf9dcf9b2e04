"""What rules cost. Run it on a machine that is doing nothing else.

`words` plays calm cameras with no rules and with sixteen in words, in turns, and compares their CPU time.
`objects` pushes calm real-time cameras in which people move to `serve`, each with a person rule, and with reviews on.
"""

import argparse
import asyncio
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from capacity import CALM, DELAY_LIMIT_S, EVERY_S, KINDS, camera, film, moving, stamped
from clips import PARTS
from footage import frames_of, play
from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.core.tables import read_table
from keenwatch.stages.building import local_stages
from keenwatch_client.v1 import keenwatch_pb2 as pb
from rules import WORDS

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from processes import Server, serving

SIXTEEN = [*WORDS.values(), "someone climbs the fence", "the gate is open"]
EVERY, SECONDS = 7, 12  # Of the open calm cameras, and of each.


async def words() -> None:
    settings = load_settings(profile="cpu")
    profile = settings.resolved_profile()
    service = Service(settings, profile, local_stages(profile))
    clips = [*{clip.camera: clip for clip in PARTS["open"] if clip.kind == "calm"}.values()][::EVERY]
    rules = [pb.Rule(name=f"rule_{number}", text=text) for number, text in enumerate(SIXTEEN)]
    await play(service, frames_of(clips[0].path, 0, 2), rules=rules)  # Embeds the phrases, which is done only once.
    spent_s, windows = {0: 0.0, len(rules): 0.0}, 0
    for index, clip in enumerate(clips):
        for count in sorted(spent_s, reverse=bool(index % 2)):
            started_s = time.process_time()
            played = await play(service, frames_of(clip.path, 0, SECONDS), rules=rules[:count])
            spent_s[count] += time.process_time() - started_s
        windows += len(played.windows)
    without, with_rules = (seconds / windows for seconds in spent_s.values())
    print(
        f"{len(clips)} calm cameras, {windows} windows: {without:.3f} CPU s a window with no rules, "
        f"{with_rules:.3f} with {len(rules)} ({with_rules / without - 1:+.1%})"
    )


async def objects(server: Server, scratch: Path, count: int, seconds: int, in_doubt: bool) -> None:
    rows = read_table(Path(__file__).with_name("rule_labels.csv"), ["clip", "true"])
    with_people = {row.text("clip") for row in rows if "person" in row.text("true").split()}
    peopled = [clip for clip in CALM if clip.path.stem in with_people]
    scenes = KINDS["doubtful"][0]() if in_doubt else moving(peopled)[:count]
    films = [film(scene, scratch / "camera.mp4", seconds, 1, EVERY_S) for scene in scenes]
    options = {"rules": [pb.Rule(name="person", object="person")], "scores_only": False}
    await camera(server.address, films[0][:5], 0, 1, EVERY_S, **options)  # Loads the detector.
    cameras = [
        camera(server.address, stamped(films[n % len(films)]), n, count, EVERY_S, **options) for n in range(count)
    ]
    started_s = time.monotonic()
    before_s = cpu_s(server)
    runs = await asyncio.gather(*cameras)
    delays, statuses = zip(*itertools.chain(*runs), strict=True)
    p95, dropped = np.percentile(delays, 95), statuses.count(pb.Decision.STATUS_DROPPED)
    print(
        f"{count} cameras with a person rule: p95 {p95:.2f} s, worst {max(delays):.2f} s, {dropped} of {len(statuses)} "
        f"dropped, {(cpu_s(server) - before_s) / (time.monotonic() - started_s):.2f} cores: "
        f"{'falls behind' if dropped or p95 > DELAY_LIMIT_S else 'holds'}"
    )


def cpu_s(server: Server) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (server.process, *server.process.children(recursive=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["words", "objects"])
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--doubtful", action="store_true", help="show them all the shop with a shoplifter")
    arguments = parser.parse_args()
    if arguments.what == "words":
        asyncio.run(words())
    else:
        with tempfile.TemporaryDirectory() as folder, serving(Path(folder), "--profile", "cpu") as running:
            asyncio.run(objects(running, Path(folder), arguments.cameras, arguments.seconds, arguments.doubtful))
