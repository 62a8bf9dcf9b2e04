"""Run a tower on an x86 CPU with OpenVINO, in 8-bit integers. It needs no calibration data.

The weights are rounded once. OpenVINO rounds each token's activations as it runs, so that a result never depends on
what else is in the batch.
"""

import sys
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import version
from inspect import getsource
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import cached_assets_path
from torch import Tensor, nn

from keenwatch.models.cores import thread_counts
from keenwatch.models.hub import fingerprint

_CHANNELS_A_SCALE = 128  # Of a token's activations. Fewer is slower, and hardly more exact.
_ROWS_AT_ONCE = 2  # A window has two pictures.

Shape = Sequence[int]
"""-1 stands for any length."""


class Traceable(nn.Module):
    """Takes tensors and gives a tuple of them, by the same operations whatever their values."""

    is_by_row = False
    """It takes one tensor, and each row of that can go through alone."""

    def inputs(self) -> list[tuple[Tensor, Shape]]:
        """An example of each, and the shapes that it may take."""
        raise NotImplementedError


class Compiled(nn.Module):
    """In place of a float32 module."""

    def __init__(self, module: Traceable, folder: Path) -> None:
        """`folder` holds the module's weights."""
        super().__init__()
        graph, (most, fewer) = _graph(module, folder), thread_counts()
        self._is_by_row = module.is_by_row
        # Rows side by side never wait for one another, so they may always have all of the cores.
        self._wide = _compile(graph, most, min(most, _ROWS_AT_ONCE) if module.is_by_row else 1)
        self._narrow = {} if module.is_by_row or fewer == most else {fewer: _compile(graph, fewer, 1)}

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        model = self._narrow.get(torch.get_num_threads(), self._wide)
        calls = [[row] for row in inputs[0].split(1)] if self._is_by_row else [[*inputs]]
        requests = [model.create_infer_request() for _ in calls]
        for request, tensors in zip(requests, calls, strict=True):
            request.start_async([tensor.float().contiguous().numpy() for tensor in tensors])
        for request in requests:
            request.wait()
        by_output = zip(*(request.results.values() for request in requests), strict=True)
        return tuple(torch.from_numpy(np.concatenate(rows)) for rows in by_output)


def _compile(graph: Any, threads: int, streams: int) -> Any:
    settings: dict[str, object] = {
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": streams,
        "ENABLE_CPU_PINNING": False,  # The cores are shared with the cameras' decoders.
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": _CHANNELS_A_SCALE,
    }
    if graph.is_dynamic():  # In bfloat16 on several threads, X-CLIP's graph gives another result at each run.
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    return _core().compile_model(graph, "CPU", settings)


@cache
def _core() -> Any:
    """One for the process. Each sets up a stack for signals, and freeing several out of order leaves it dangling."""
    return _openvino().Core()


def _openvino() -> Any:
    # Importing OpenVINO would report to Google Analytics through this package. Without it, it reports nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return import_module("openvino")


def _graph(module: Traceable, folder: Path) -> Any:
    """Converting takes many seconds, so the result is kept beside the hub's cache."""
    openvino, sources = _openvino(), [getsource(sys.modules[name]) for name in (__name__, module.__module__)]
    name = fingerprint(folder, type(module).__name__, *sources, version("openvino"), version("transformers"))
    with suppress(OSError, RuntimeError):
        return _core().read_model(cached_assets_path("keenwatch", "graphs") / name / "graph.xml")
    examples, shapes = zip(*module.inputs(), strict=True)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        graph = openvino.convert_model(module, example_input=examples, input=[*map(list, shapes)])
    _round_weights(graph)
    with suppress(OSError, RuntimeError):  # A cache that is read-only costs only time.
        kept = cached_assets_path("keenwatch", "graphs") / name
        with tempfile.TemporaryDirectory(dir=kept.parent, ignore_cleanup_errors=True) as draft:
            openvino.save_model(graph, Path(draft, name, "graph.xml"), compress_to_fp16=False)
            Path(draft, name).rename(kept)
    return graph


def _round_weights(graph: Any) -> None:
    """Those of each linear layer, with a scale for each output."""
    operations = import_module("openvino.opset13")
    for product in graph.get_ordered_ops():
        if product.get_type_name() == "MatMul" and product.get_attributes()["transpose_b"]:
            weights = product.input_value(1).get_node()
            if weights.get_type_name() == "Constant" and weights.data.ndim == 2:
                steps = np.abs(weights.data).max(1, keepdims=True).clip(min=1e-12) / 127
                levels = operations.constant(np.round(weights.data / steps).astype(np.int8))
                rounded = operations.multiply(operations.convert(levels, "f32"), operations.constant(steps))
                product.input(1).replace_source_output(rounded.output(0))
