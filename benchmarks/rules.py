"""How often rules fire where they are true, and where they are not, through the product's own pipeline.

Each camera of `field/` gives 4 s from the middle of its first clip, and starts cold. rule_labels.csv is model-labelled
from two frames of those seconds, and says what is true there and what could not be told. All else is false.
"""

import asyncio
from collections import defaultdict
from pathlib import Path

from clips import PARTS
from footage import cached_service, frames_of, parser_for, play
from keenwatch.analysis.service import Service
from keenwatch.core.tables import read_table
from keenwatch_client.v1 import keenwatch_pb2 as pb

SECONDS = 3.9  # To the start of the last frame.
OBJECTS = ("person", "vehicle")
WORDS = {
    "person": "a person is visible",
    "car": "a car is visible",
    "bus": "a bus is on the street",
    "truck": "a truck is on the road",
    "motorcycle": "someone is riding a motorcycle",
    "animal": "an animal is visible",
    "umbrella": "someone is holding an umbrella",
    "sitting": "a person is sitting",
    "crowd": "a crowd has gathered",
    "jam": "there is a traffic jam",
    "wet": "the road is wet",
    "lying": "a person is lying on the ground",
    "crash": "cars have crashed",
    "fire": "something is on fire",
}
"""By label."""
RULES = [
    *((label, pb.Rule(name=f"object_{label}", object=label)) for label in OBJECTS),
    *((label, pb.Rule(name=label, text=text)) for label, text in WORDS.items()),
]

Outcomes = dict[tuple[str, bool], list[tuple[str, float]]]
"""By rule and truth, each clip with the rule's highest score."""


async def measure(service: Service, part: str) -> Outcomes:
    clips, outcomes = {clip.path.stem: clip for clip in PARTS[part]}, defaultdict(list)
    for row in read_table(Path(__file__).with_name("rule_labels.csv"), ["clip", "start_s", "true", "unclear"]):
        if clip := clips.get(row.text("clip")):
            start_s = float(row.text("start_s"))
            frames = frames_of(clip.path, start_s, start_s + SECONDS)
            windows = (await play(service, frames, rules=[rule for _, rule in RULES])).windows
            for label, rule in RULES:
                if label not in row.text("unclear").split():
                    top = max(window.scores[rule.name] for window in windows)
                    outcomes[rule.name, label in row.text("true").split()].append((clip.path.stem, top))
    return outcomes


def fired(outcomes: Outcomes, names: list[str], truth: bool) -> str:
    scores = [score for name in names for _, score in outcomes[name, truth]]
    count = sum(score > 0 for score in scores)
    return f"{count} of {len(scores)}" + (f" ({count / len(scores):.0%})" if len(scores) >= 20 else "")


def report(outcomes: Outcomes) -> None:
    kinds = {"All by object": [rule.name for _, rule in RULES if rule.object], "All in words": [*WORDS]}
    rows = {rule.text or f"`object: {rule.object}`": [rule.name] for _, rule in RULES} | kinds
    print("| Rule | Fired where true | Fired where false |\n|---|---|---|")
    for title, names in rows.items():
        print(f"| {title} | {fired(outcomes, names, True)} | {fired(outcomes, names, False)} |")
    print()
    for (name, truth), scores in outcomes.items():
        if wrong := [f"{clip} {score:+.1f}" for clip, score in scores if (score > 0) != truth]:
            print(f"{name}, {'missed' if truth else 'false'}: {', '.join(wrong)}")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.set_defaults(cache=Path("build/rule_answers.db"))
    arguments = parser.parse_args()
    report(asyncio.run(measure(cached_service(arguments), arguments.part)))
