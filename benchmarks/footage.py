"""The evaluation footage, its split, and stages that remember their answers."""

import os
import re
from pathlib import Path

from cached_engine import CachedEngine, CachedMatcher
from keenwatch.config.calibrations import phrases_key
from keenwatch.config.profile import Profile
from keenwatch.config.tiers import Phrases
from keenwatch.core.tables import read_table
from keenwatch.stages.building import Loader, Stages, loader, local_stages

FOOTAGE = Path(os.environ["KEENWATCH_TEST_DATA"]) / "footage"
BUSY = FOOTAGE / "ucf/Shoplifting039_x264.mp4"
"""A shop. Something moves in every 2 s of it."""
ALARMING = FOOTAGE / "ucf/Fighting033_x264.mp4"
"""A street, with a fight from 19 to 28 s."""
LABELS = {row.text("video"): row.text("label") for row in read_table(FOOTAGE / "labels.csv", ["video", "label"])}
_CHOOSING_UCF = {
    "Arson009",
    "Explosion016",
    "RoadAccidents004",
    "RoadAccidents133",
    "Normal_Videos_006",
    "Normal_Videos_063",
}


def is_for_choosing(video: str) -> bool:
    """Settings are chosen on these clips, and reported on the others."""
    folder, name = Path(video).parent.name, Path(video).stem
    match folder:
        case "falls":
            return name.startswith("s1")  # One of the two people and homes.
        case "fights":
            return (int(re.sub(r"\D", "", name)) - 1) // 25 % 2 == 0  # Neighbours are mostly cut from one recording.
        case "ordinary":
            return not name.startswith("walkway")
    return name.removesuffix("_x264") in _CHOOSING_UCF


def cached_stages(profile: Profile, cache: Path) -> Stages:
    load = loader(profile.models)
    cache.parent.mkdir(parents=True, exist_ok=True)

    def matcher(tier: Phrases) -> CachedMatcher:
        answers = CachedEngine(load.engine(profile.models.scoring), cache)
        return CachedMatcher(load.matcher(tier), phrases_key(tier), answers)

    return local_stages(profile, Loader(lambda name: CachedEngine(load.engine(name), cache), matcher))
