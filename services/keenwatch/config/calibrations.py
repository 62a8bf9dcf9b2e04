"""Calibration files: what a model answers on ordinary footage."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Literal

from keenwatch.config.strict import Strict, validated
from keenwatch.config.tiers import Glance, Phrases
from keenwatch.core.errors import InputError
from keenwatch.core.methods.calibration import Baseline
from keenwatch.core.questions import Question
from keenwatch.core.tables import read_text

_SHIPPED = Path(__file__).with_name("shipped_calibrations")
_EARLIER_GLANCE = "2 | siglip2-base-patch16-224 | 242b1c66922e21e1"
_EARLIER_SLOPE = 0.5  # Measured on ordinary footage.


class Calibration(Strict):
    format: Literal[1] = 1
    model: str
    videos: int
    baselines: dict[str, Baseline]
    """By `baseline_key`, so that a reworded question never takes another's baseline."""


def baseline_key(questions: Sequence[Question], frames: int) -> str:
    return f"{frames} | {questions[0].text} | {'/'.join(questions[0].answers)}"


def phrases_key(tier: Phrases) -> str:
    phrases = hashlib.sha256(repr((tier.wordings, tier.alarming, tier.ordinary)).encode()).hexdigest()[:16]
    views = tier.frames + 1 if isinstance(tier, Glance) else 1
    return f"{views} | {short_name(tier.model)} | {phrases}"


def short_name(model: str) -> str:
    """A hub name and a folder that holds the same model end alike."""
    return PurePath(model).name.casefold()


def with_earlier_glance(baselines: dict[str, Baseline], glance: Glance | None) -> dict[str, Baseline]:
    """A file made for the first release's glance moves today's too, by as much as the two move together."""
    if glance is None or _EARLIER_GLANCE not in baselines:
        return baselines
    shipped, key = known_baselines(glance.model), phrases_key(glance)
    if key in baselines or not {key, _EARLIER_GLANCE} <= shipped.keys():
        return baselines
    shift = _EARLIER_SLOPE * (baselines[_EARLIER_GLANCE].centre - shipped[_EARLIER_GLANCE].centre)
    return baselines | {key: Baseline(shipped[key].centre + shift, shipped[key].spread)}


def known_baselines(model: str, path: Path | None = None) -> dict[str, Baseline]:
    """Those shipped for the model, with the file's on top."""
    shipped = _SHIPPED / f"{short_name(model)}.json"
    baselines: dict[str, Baseline] = {}
    for source in filter(None, (shipped if shipped.is_file() else None, path)):
        calibration = _read(source)
        if short_name(calibration.model) != short_name(model):
            raise InputError(f"{source}: it was made for {calibration.model}, not {model}")
        baselines |= calibration.baselines
    return baselines


def _read(path: Path) -> Calibration:
    try:
        return validated(Calibration, dict(json.loads(read_text(path))), str(path))
    except (TypeError, ValueError):
        raise InputError(f"{path}: not a file that `keenwatch calibrate` wrote") from None
