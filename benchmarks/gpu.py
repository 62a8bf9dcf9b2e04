"""Decisions a second on random weights of Qwen3.5-9B's shape, beside the paper's procedure and the card's matrix rate.

Needs no download, Ray or PyAV, and runs from a checkout without installing it. Prints one JSON object.
"""

import argparse
import asyncio
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers

sys.path.extend(str(Path(__file__).resolve().parents[1] / folder) for folder in ("services", "tests"))

import tiny_models
from gpu_baseline import baseline_margins
from gpu_workload import ALWAYS, DECISION_PERIOD_S, PROFILES, SPECIALIST, Window
from keenwatch.core.priorities import Priority
from keenwatch.models.engine import Embedding, Engine, ModelInfo
from keenwatch.models.qwen import Qwen
from keenwatch.models.transformers_engine import TransformersEngine
from keenwatch.models.vllm_engine import VllmEngine

KIND = "qwen3_5"


def full_config(tokenizer: Any) -> Any:
    """transformers' defaults are the 9B model's sizes, except for the width that the vision tower gives out."""
    rope = {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.25, "mrope_interleaved": True}
    return transformers.AutoConfig.for_model(
        KIND,
        text_config={"rope_parameters": rope | {"mrope_section": [11, 11, 10]}},
        vision_config={"out_hidden_size": 4096},
        **tiny_models.mark_ids(tokenizer),
    )


def random_model(folder: str, device: torch.device, *, tiny: bool) -> tuple[Any, Any]:
    """The model and its processor. `folder` gets everything but the weights."""
    # Trained on the questions, so that a word is one token, as in the real vocabulary.
    tokenizer = tiny_models.build_tokenizer(KIND, [question.text for question in ALWAYS + SPECIALIST])
    config = tiny_models.build_config(KIND, tokenizer) if tiny else full_config(tokenizer)
    torch.manual_seed(0)
    with device:
        model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    config.architectures = [type(model).__name__]
    config.save_pretrained(folder)
    processor = tiny_models.build_processor(KIND, tokenizer)
    processor.save_pretrained(folder)
    return model.eval().requires_grad_(False), processor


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


async def measure(options: argparse.Namespace, folder: str) -> dict[str, Any]:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    peak = matrix_tflops(device, *((128, 2) if options.tiny else (8192, 500)))
    model, processor = random_model(folder, device, tiny=options.tiny)
    family = Qwen(folder, model)
    info = ModelInfo("random", KIND, device.type, "bfloat16", family.box_units, family.cell_pixels)
    local = TransformersEngine(family, info, across_streams=True)
    engines: dict[str, Engine] = {"transformers": local}
    if options.vllm is not None:  # It draws its own weights, and leaves room for the baseline's.
        arguments = {"load_format": "dummy", "gpu_memory_utilization": 0.5} | options.vllm
        engines["vllm"] = VllmEngine(local, folder, 1, arguments)
    report: dict[str, Any] = {
        "device": torch.cuda.get_device_name() if device.type == "cuda" else "cpu",
        "parameters": model.num_parameters(),
        "matrix_tflops": peak,
    }
    for name, profile in PROFILES.items():
        cameras = profile.cameras(options.cameras, options.windows, side=64 if options.tiny else 512)
        windows = [window for windows in cameras for window in windows]
        tokens, flop = needed_work(family, windows)
        baseline_s, expected = time_baseline(model, processor, cameras)
        report[name] = {"baseline": {"decisions_per_s": len(windows) / baseline_s, "tokens_per_s": tokens / baseline_s}}
        for label, engine in engines.items():
            seconds, margins = await time_engine(engine, cameras)
            report[name][label] = {
                "decisions_per_s": len(windows) / seconds,
                "tokens_per_s": tokens / seconds,
                "times_baseline": baseline_s / seconds,
                "share_of_matrix_rate": flop / seconds / 1e12 / peak,
                "cameras_at_full_load": DECISION_PERIOD_S * len(windows) / seconds,
            }
            if engine is local:
                report[name][label]["largest_margin_gap"] = float(np.abs(np.subtract(margins, expected)).max())
    for engine in engines.values():
        if isinstance(engine, VllmEngine):
            engine.close()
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
    if not options.tiny and not torch.cuda.is_available():
        parser.error("there is no CUDA device; --tiny runs on a CPU")
    if min(options.cameras, options.windows) < 1:
        parser.error("--cameras and --windows must be at least 1")
    transformers.logging.set_verbosity_error()
    with TemporaryDirectory() as folder:
        print(json.dumps(asyncio.run(measure(options, folder)), indent=2))


if __name__ == "__main__":
    main(sys.argv[1:])
