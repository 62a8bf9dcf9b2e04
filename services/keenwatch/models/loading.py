"""Load a model by hub name or folder onto the best device, in the best precision for it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import torch
import transformers
from safetensors import SafetensorError

from keenwatch.core.errors import InputError
from keenwatch.core.precision import Precision
from keenwatch.models.detector import TransformersDetector
from keenwatch.models.engine import Detector, Engine, Matcher, ModelInfo, Part
from keenwatch.models.family import Family
from keenwatch.models.hub import fetch
from keenwatch.models.int8 import RoughPrefill, quantize
from keenwatch.models.memory import explain_exhaustion, require_room
from keenwatch.models.qwen import Qwen, Qwen3Vl, Qwen25Vl
from keenwatch.models.scheduler import SHARED
from keenwatch.models.siglip import Siglip
from keenwatch.models.smolvlm import SmolVlm
from keenwatch.models.transformers_engine import TransformersEngine
from keenwatch.models.turns import turn_on_the_cores
from keenwatch.models.vllm_engine import VllmEngine
from keenwatch.models.xclip import XClip

# Text models are listed too: others scale or cap their logits, which reading rows of the head would silently miss.
_FAMILIES: dict[str, type[Family]] = {
    "smolvlm": SmolVlm,
    "qwen2_5_vl": Qwen25Vl,
    "qwen3_vl": Qwen3Vl,
    "qwen3_5": Qwen,
    **dict.fromkeys(["llama", "mistral", "qwen2", "qwen3"], Family),
}


def load_engine(
    name: str,
    precision: Precision = "auto",
    parts: Collection[Part] = ("vision", "language"),
    *,
    engine: Literal["transformers", "vllm"] = "transformers",
    tensor_parallel: int = 1,
    vllm_options: Mapping[str, Any] | None = None,
) -> Engine:
    """Only `parts` stay in memory. `engine` runs the language part; the vision tower always runs in transformers."""
    if engine == "transformers" and tensor_parallel != 1:
        raise InputError("tensor parallelism needs the vllm engine")
    if engine == "transformers" or "language" not in parts:
        return _load_transformers(name, precision, parts)
    encoder = _load_transformers(name, precision, [part for part in parts if part != "language"])
    return VllmEngine(encoder, str(fetch(name)), tensor_parallel, vllm_options or {})


def load_matcher(
    name: str, phrases: Sequence[str], precision: Precision = "auto", *, sees_motion: bool = False
) -> Matcher:
    device, folder = _claim_device(), fetch(name)
    precision = _choose_precision(precision, device, has_int8=True)
    with _loading(name):
        model_type = transformers.PreTrainedConfig.get_config_dict(folder)[0].get("model_type")
        if sees_motion and model_type != "xclip":
            raise InputError(f"the action tier needs an X-CLIP model, which {name} is not")
        if not sees_motion and model_type != "siglip":
            raise InputError(f"the glance needs a SigLIP or SigLIP 2 model of fixed resolution, which {name} is not")
        matcher = (XClip if sees_motion else Siglip)(folder, phrases, device, _dtype(precision))
    if precision == "int8":
        quantize(matcher.layers)
    for weight in matcher.model.parameters():  # Copies let go of the mapped file, and of all that was read from it.
        weight.data = weight.data.clone()
    return matcher


def load_detector(name: str, pixels: int | None = None, precision: Precision = "auto") -> Detector:
    device, folder = _claim_device(), fetch(name)
    with _loading(name):
        return TransformersDetector(
            folder, pixels, device, _dtype(_choose_precision(precision, device, has_int8=False))
        )


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the model {name}: {str(error).strip().splitlines()[0]}") from error


def _load_transformers(name: str, precision: Precision, parts: Collection[Part]) -> TransformersEngine:
    device, folder = _claim_device(), str(fetch(name))
    with _loading(name):
        model_type = _model_type(name, folder)
        kind = _FAMILIES[model_type]
        precision = _choose_precision(precision, device, has_int8=kind is SmolVlm)
        dtype = _dtype(precision)
        with torch.device("meta"):
            outline = kind.loader.from_config(transformers.AutoConfig.from_pretrained(folder), dtype=dtype)
        require_room(name, _weight_bytes(outline, parts), device)
        # Weights stored in this precision are mapped, not read, so the parts that are dropped cost nothing.
        model = kind.loader.from_pretrained(folder, dtype=dtype, trust_remote_code=False)
        family = kind(folder, model.eval().requires_grad_(False))
    _place(family, parts, device)
    if precision == "int8" and family.vision:
        quantize(family.vision["tower"])
    if precision == "int8" and family.language:
        family.long_prefill = RoughPrefill(family.language)
    info = ModelInfo(name, model_type, device.type, precision, family.box_units, family.cell_pixels)
    return TransformersEngine(family, info, across_streams=device.type == "cuda")


def _model_type(name: str, folder: str) -> str:
    config, _ = transformers.PreTrainedConfig.get_config_dict(folder)
    if not (model_type := config.get("model_type")):
        raise InputError(f"cannot load the model {name}: it has no config.json that names a model_type")
    if model_type not in _FAMILIES:
        reason = "needs code of its own, which is never run" if "auto_map" in config else "is not supported"
        raise InputError(f"the model {name} ({model_type}) {reason}; the supported types are {', '.join(_FAMILIES)}")
    return str(model_type)


def _weight_bytes(model: Any, parts: Collection[Part]) -> int:
    language = {id(p) for module in (model.get_decoder(), model.get_output_embeddings()) for p in module.parameters()}
    return sum(p.nbytes for p in model.parameters() if ("language" if id(p) in language else "vision") in parts)


@explain_exhaustion()
def _place(family: Family, parts: Collection[Part], device: torch.device) -> None:
    if "vision" not in parts:
        family.vision = None
    if "language" not in parts:
        family.language = family.head = None
    for module in filter(None, (family.vision, family.language, family.head)):
        module.to(device)
    family.device = device


def _claim_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    SHARED.turn = turn_on_the_cores
    return torch.device("cpu")


def _dtype(precision: Precision) -> torch.dtype:
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def _choose_precision(asked: Precision, device: torch.device, *, has_int8: bool) -> Precision:
    has_int8 = has_int8 and device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))
    if asked == "auto":
        return "bfloat16" if _has_fast_bfloat16(device) else "int8" if has_int8 else "float32"
    return "float32" if asked == "int8" and not has_int8 else asked


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16", "bf16"))
