"""Whether each kind of model gives on a card, in batches, what it gives on a CPU. Each check is its largest error."""

import asyncio
from pathlib import Path

import numpy as np

import tiny_models
from gpu_models import PHRASES, random_detector, random_matcher
from keenwatch.core.priorities import Priority
from keenwatch.models.engine import Prompt
from keenwatch.models.loading import load_detector, load_engine, load_matcher
from keenwatch.models.placement import Seat
from keenwatch.models.transformers_engine import TransformersEngine
from plain_model import QUESTIONS, PlainModel, pictures

NOW = Priority.SCORING
LOGITS, SHARES = 0.15, 0.05
"""The errors that bfloat16 may cause: in a logit, and in a cosine, a box's corner or a chance."""


def _check(error: float, allowed: float) -> dict[str, float | bool]:
    return {"error": float(error), "passed": bool(error <= allowed)}


async def run_checks(folder: Path, seat: Seat) -> dict[str, dict[str, float | bool]]:
    windows, checks = [pictures(seed, (64, 96), (96, 64 + 32 * (seed % 2))) for seed in range(4)], {}
    for kind in tiny_models.VISION_KINDS:
        name = str(tiny_models.build(kind, folder / kind))
        plain, seats = PlainModel(name), {(name, "vision"): seat, (name, "language"): seat}
        for precision in ("float32", "bfloat16"):
            loaded = load_engine(name, precision, seats=seats)
            engine = TransformersEngine(loaded.family, loaded.info, across_streams=True)
            images = [tuple(await asyncio.gather(*(engine.encode(p, NOW) for p in window))) for window in windows]
            ours = await asyncio.gather(*(engine.prefix(each, NOW).ask(QUESTIONS) for each in images))
            theirs = [plain.answers(window, QUESTIONS) for window in windows]
            gaps = [np.concatenate(a) - np.concatenate(b) for a, b in zip(ours, theirs, strict=True)]
            checks[f"{kind} answers, {precision}"] = _check(np.abs(gaps).max(), LOGITS)
            if precision == "float32":
                replies = await asyncio.gather(*(engine.generate([Prompt(i, "Describe.", 4)], NOW) for i in images))
                wrong = [r != [plain.greedy(w, "Describe.", 4)] for r, w in zip(replies, windows, strict=True)]
                checks[f"{kind} replies"] = _check(sum(wrong), 1)  # A near tie may fall either way.

    shown = [pictures(seed, (224, 224), (224, 224)) for seed in range(3)]
    for tier, sees_motion in (("glance", False), ("action", True)):
        name = random_matcher(folder / tier, sees_motion=sees_motion, tiny=True)
        here = load_matcher(name, PHRASES, "float32", sees_motion=sees_motion)
        there = load_matcher(name, PHRASES, "bfloat16", sees_motion=sees_motion, seat=seat)
        ours, theirs = [await asyncio.gather(*(m.match(each, NOW) for each in shown)) for m in (there, here)]
        cosines = [(a.embedding * b.embedding).sum(1).min() for a, b in zip(ours, theirs, strict=True)]
        checks[tier] = _check(1 - min(cosines), SHARES)

    name = random_detector(folder / "detector")
    detectors = load_detector(name, 20_000, "bfloat16", seat), load_detector(name, 20_000, "float32")
    ours, theirs = [await asyncio.gather(*(d.detect(each[0], NOW) for each in shown)) for d in detectors]
    gaps = [np.hstack(a[:2]) - np.hstack(b[:2]) for a, b in zip(ours, theirs, strict=True)]
    return checks | {"detector": _check(np.abs(gaps).max(), SHARES)}
