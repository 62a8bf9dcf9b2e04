"""What rules in words cost: calm cameras with none and with sixteen, in turns, by CPU time."""

import asyncio
import time

from clips import PARTS
from footage import frames_of, play
from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.stages.building import local_stages
from keenwatch_client.v1 import keenwatch_pb2 as pb
from rules import WORDS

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


if __name__ == "__main__":
    asyncio.run(words())
