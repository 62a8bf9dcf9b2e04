"""Every check that needs a card, then the speed of random weights of Qwen3.5-9B's shape, beside stock libraries.

Needs no download, Ray or PyAV, and runs from a checkout without installing it. Prints one JSON object, and exits with 1
if a check fails.
"""

import argparse
import asyncio
import inspect
import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import transformers
from transformers.models.qwen3_5 import modeling_qwen3_5

sys.path.extend(str(Path(__file__).resolve().parents[1] / folder) for folder in ("services", "tests"))

from gpu_baseline import StockVllm, baseline_margins
from gpu_checks import run_checks
from gpu_models import KIND, PHRASES, random_matcher, random_qwen
from gpu_workload import DECISION_PERIOD_S, PROFILES, Window
from keenwatch.core.priorities import Priority
from keenwatch.models.cards import probe_here
from keenwatch.models.engine import Embedding, Engine, ModelInfo
from keenwatch.models.loading import load_matcher, why_no_fast_kernels
from keenwatch.models.placement import ON_THE_CPU, Seat
from keenwatch.models.qwen import Qwen
from keenwatch.models.transformers_engine import TransformersEngine
from keenwatch.models.vllm_engine import VllmEngine

SMALL_CARD_BYTES = 21.8e9  # What the Encoder and the Reasoner have between them on the smallest card of 24 GB.
DOUBTFUL_SHARE = 0.2  # Of windows, by assumption: one in five is asked about in any case.
VLLM_VARIANTS = {"vllm": {}, "vllm, no CUDA graphs": {"enforce_eager": True}, "vllm, fp8": {"quantization": "fp8"}}


def matrix_tflops(device: torch.device, side: int, repeats: int) -> float:
    left, right = torch.randn(2, side, side, device=device, dtype=torch.bfloat16)
    for _ in range(2):  # The first round warms up.
        start = time.perf_counter()
        for _ in range(repeats):
            product = left @ right
        product[0, 0].item()  # Waits for the device.
    return 2 * side**3 * repeats / (time.perf_counter() - start) / 1e12


async def follow_camera(engine: Engine, windows: list[Window], earlier: list[Embedding]) -> list[float]:
    images, margins = earlier, []
    for window in windows:
        new = await asyncio.gather(*(engine.encode(p, Priority.SCORING) for p in window.pictures[window.kept :]))
        images = images[len(images) - window.kept :] + new
        prefix = engine.prefix(images, Priority.SCORING)
        for questions in window.rounds:
            margins += [float(yes - no) for yes, no in await prefix.ask(questions)]
    return margins


async def time_engine(engine: Engine, cameras: list[list[Window]]) -> tuple[float, list[float]]:
    """Seconds for cameras that are already running, and the first one's margins."""
    for _ in range(2):  # The first round warms up.
        earlier = [[await engine.encode(p, Priority.SCORING) for p in w[0].pictures[: w[0].kept]] for w in cameras]
        start = time.perf_counter()
        margins = await asyncio.gather(*(follow_camera(engine, *pair) for pair in zip(cameras, earlier, strict=True)))
    return time.perf_counter() - start, margins[0]


def time_baseline(model: Any, processor: Any, cameras: list[list[Window]]) -> tuple[float, list[float]]:
    first = [margin for window in cameras[0] for margin in baseline_margins(model, processor, window)]  # Warms up.
    start = time.perf_counter()
    for window in (window for windows in cameras for window in windows):
        baseline_margins(model, processor, window)
    return time.perf_counter() - start, first


def needed_work(family: Qwen, windows: list[Window]) -> tuple[int, int]:
    """Language tokens and FLOP. Only the weights' products count: no attention, no padding, no frame twice."""
    frames, kept = len(windows[0].pictures), windows[0].kept
    cells = (len(windows[0].pictures[0]) // family.cell_pixels) ** 2
    asked = [question for window in windows for questions in window.rounds for question in questions]
    tokens = len(windows) * (len(family.chat.opening(frames)) + frames * (cells - 1))
    tokens += sum(len(family.chat.question(frames, question)[0]) for question in asked)
    language, blocks, merger = (
        sum(weight.numel() for weight in module.parameters())
        for module in (family.language.layers, family.vision.blocks, family.vision.merger)
    )
    a_cell = blocks * family.vision.spatial_merge_unit + merger
    return tokens, 2 * (tokens * language + len(windows) * (frames - kept) * cells * a_cell)


@contextmanager
def without_fast_kernels() -> Iterator[None]:
    with ExitStack() as stack:
        for name in ("torch_chunk_gated_delta_rule", "torch_recurrent_gated_delta_rule"):
            stack.enter_context(patch.object(modeling_qwen3_5, name, inspect.unwrap(getattr(modeling_qwen3_5, name))))
        yield


async def time_cheap_tiers(folder: Path, seat: Seat, cameras: int, *, tiny: bool) -> dict[str, float]:
    """Seconds a window. The glance sees the frame and a crop, and the action tier eight crops."""
    seconds, picture = {}, np.zeros((224, 224, 3), np.uint8)
    for tier, count in (("glance", 2), ("action", 8)):
        name = random_matcher(folder / f"timed {tier}", sees_motion=tier == "action", tiny=tiny)
        matcher = load_matcher(name, PHRASES, sees_motion=tier == "action", seat=seat)
        for _ in range(2):  # The first round warms up.
            start = time.perf_counter()
            await asyncio.gather(*(matcher.match([picture] * count, Priority.SCORING) for _ in range(cameras)))
        seconds[tier] = (time.perf_counter() - start) / cameras
    return seconds


async def measure(options: argparse.Namespace, folder: str, seat: Seat) -> dict[str, Any]:
    device = torch.device("cuda", seat.cards[0].index) if seat.cards else torch.device("cpu")
    report: dict[str, Any] = {
        "device": seat.cards[0].name if seat.cards else "cpu",
        "fast_kernels": why_no_fast_kernels() or True,
        "checks": await run_checks(Path(folder), seat),
        "matrix_tflops": matrix_tflops(device, *((128, 2) if options.tiny else (8192, 500))),
        "cheap_tiers_s": await time_cheap_tiers(Path(folder), seat, 8 * options.cameras, tiny=options.tiny),
    }
    model, processor = random_qwen(folder, device, tiny=options.tiny)
    family, report["parameters"] = Qwen(folder, model), model.num_parameters()
    info = ModelInfo("random", KIND, device.type, "bfloat16", family.box_units, family.cell_pixels)
    local, side = TransformersEngine(family, info, across_streams=True), 64 if options.tiny else 512
    workloads = {name: profile.cameras(options.cameras, options.windows, side) for name, profile in PROFILES.items()}
    report |= {name: {} for name in workloads}

    def record(name: str, label: str, seconds: float) -> dict[str, float]:
        windows = [window for camera in workloads[name] for window in camera]
        (tokens, flop), rate = needed_work(family, windows), len(windows) / seconds
        glance_s, action_s = report["cheap_tiers_s"].values()
        row = report[name][label] = {
            "decisions_per_s": rate,
            "tokens_per_s": tokens / seconds,
            "share_of_matrix_rate": flop / seconds / 1e12 / report["matrix_tflops"],
            "cameras_at_full_load": DECISION_PERIOD_S * rate,
            "cameras_behind_cheap_tiers": DECISION_PERIOD_S / (glance_s + DOUBTFUL_SHARE * (action_s + 1 / rate)),
        }
        row["times_baseline"] = rate / report[name]["baseline"]["decisions_per_s"]
        return row

    for name, cameras in workloads.items():
        baseline_s, expected = time_baseline(model, processor, cameras)
        record(name, "baseline", baseline_s)
        seconds, margins = await time_engine(local, cameras)
        gap = float(np.abs(np.subtract(margins, expected)).max())
        record(name, "transformers", seconds)["largest_margin_gap"] = gap
        with without_fast_kernels():
            record(name, "transformers, no fast kernels", (await time_engine(local, cameras))[0])

    if seat.cards:  # The largest batch must shrink until it fits, and still answer every window.
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(min(1, SMALL_CARD_BYTES / seat.cards[0].total_bytes), device)
        small = TransformersEngine(family, info, across_streams=True)
        seconds, _ = await time_engine(small, workloads["gpu"])
        record("gpu", "transformers, within 24 GB", seconds)["windows_a_batch"] = small.prefixes.size
        torch.cuda.set_per_process_memory_fraction(1.0, device)
        torch.cuda.empty_cache()

    if options.vllm is not None:  # It draws its own weights, and leaves room for the vision tower's.
        arguments = {"load_format": "dummy", "gpu_memory_utilization": 0.5} | options.vllm
        for label, variant in VLLM_VARIANTS.items() if seat.cards else [("vllm", {})]:
            engine = VllmEngine(local, folder, 1, arguments | variant)
            for name, cameras in workloads.items():
                record(name, label, (await time_engine(engine, cameras))[0])
            engine.close()
        with StockVllm(folder, processor, arguments) as stock:
            for name, cameras in workloads.items():
                record(name, "stock vllm", await stock.seconds(cameras))
    return report


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a size that checks the script on a CPU")
    parser.add_argument("--cameras", type=int, default=16)
    parser.add_argument("--windows", type=int, default=4, help="for each camera")
    parser.add_argument(
        "--vllm", nargs="?", const={}, type=json.loads, metavar="JSON", help="time vLLM too, with these arguments"
    )
    options = parser.parse_args(arguments)
    if not (hardware := probe_here()).cards and not options.tiny:
        parser.error(f"{hardware.problem or 'there is no CUDA device'}; --tiny runs on a CPU")
    if min(options.cameras, options.windows) < 1:
        parser.error("--cameras and --windows must be at least 1")
    transformers.logging.set_verbosity_error()
    with TemporaryDirectory() as folder:
        seat = Seat(hardware.cards[:1], hardware.cards[0].free_bytes) if hardware.cards else ON_THE_CPU
        report = asyncio.run(measure(options, folder, seat))
    print(json.dumps(report, indent=2))
    if not all(check["passed"] for check in report["checks"].values()):
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1:])
