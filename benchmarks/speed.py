"""Seconds for each decision on busy video: the baseline, `paper-parsee` and `cpu`, in one run. None is reused."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

import torch

from baseline import Baseline
from footage import BUSY
from keenwatch.analysis.service import Service
from keenwatch.analysis.sources import file_windows
from keenwatch.config.loading import load_profile
from keenwatch.config.settings import load_settings
from keenwatch.core.modes import Mode
from keenwatch.stages.building import local_stages
from keenwatch_client.v1 import keenwatch_pb2 as pb

MODEL = load_profile("cpu").models.scoring
PAPER_DECISIONS = 5
CPU_DECISIONS = 30


def per_decision(ends: Sequence[float]) -> float:
    """The first decision only warms up."""
    return (ends[-1] - ends[0]) / (len(ends) - 1)


async def ours(name: str, precision: str, count: int, **tuning: Any) -> tuple[float, list[dict[str, float]], Service]:
    tuning |= {"window": {"reuse_s": 0}}
    settings = load_settings(profile=name, model=MODEL, precision=precision, tuning=tuning)
    profile = settings.resolved_profile()
    service = Service(settings, profile, local_stages(profile))
    options, ends, margins = pb.StreamOptions(stream=name, scores_only=True), [], []
    async with aclosing(service.recording(options, BUSY)) as events:
        async for event in events:
            if event.HasField("decision"):
                ends.append(time.perf_counter())
                margins.append(dict(event.decision.margins))
                if len(ends) == count:
                    break
    return per_decision(ends), margins, service


async def main() -> None:
    rows: dict[str, Any] = {}
    _, _, paper = rows["paper-parsee"] = await ours("paper-parsee", "auto", PAPER_DECISIONS)
    precision = (await paper.stages.reasoner.info(["scoring"]))[0].precision
    stock = "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") else "float32"
    rows["cpu"] = await ours("cpu", "auto", CPU_DECISIONS)
    always = {"glance": {"gate": -99}, "questions": {"pacing": None}}
    rows["cpu, with questions on every window"] = await ours("cpu", "auto", 10, **always)

    baseline, ends, expected = Baseline(paper.profile, getattr(torch, stock)), [], []
    spec = paper.spec(pb.StreamOptions(stream="baseline"), Mode.FILE)
    async with aclosing(file_windows(spec, BUSY)) as windows:  # type: ignore[type-var]
        async for window in windows:
            expected.append(baseline.margins([sample.picture.copy() for sample in window.shown]))
            ends.append(time.perf_counter())
            if len(ends) == PAPER_DECISIONS:
                break

    print(f"{torch.get_num_threads()} threads; default precision {precision}")
    print(f"baseline, {stock}: {per_decision(ends):.2f} s a decision")
    for name, (seconds, margins, _) in rows.items():
        line = f"{name}: {seconds:.2f} s a decision, {per_decision(ends) / seconds:.2f} times the baseline"
        if not name.startswith("cpu"):
            gaps = [abs(a[key] - b[key]) for a, b in zip(margins, expected, strict=True) for key in a.keys() & b.keys()]
            line += f", margins within {max(gaps):.4f}"
        print(line)


if __name__ == "__main__":
    asyncio.run(main())
