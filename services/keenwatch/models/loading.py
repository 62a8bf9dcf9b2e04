"""Load a model by hub name or folder onto its device, in the best precision for that."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from keenwatch.core.errors import InputError
from keenwatch.core.precision import Precision
from keenwatch.models.cards import probe_here
from keenwatch.models.compiled import Compiled
from keenwatch.models.cores import Cores
from keenwatch.models.detector import TransformersDetector
from keenwatch.models.engine import Detector, Engine, Matcher, ModelInfo, Part
from keenwatch.models.family import Family
from keenwatch.models.hub import fetch, fetch_config
from keenwatch.models.memory import explain_exhaustion, require_room
from keenwatch.models.placement import ON_THE_CPU, Seat, Seats, place
from keenwatch.models.qwen import Qwen, Qwen3Vl, Qwen25Vl
from keenwatch.models.scheduler import SHARED
from keenwatch.models.siglip import Siglip
from keenwatch.models.siglip_text import TextTower
from keenwatch.models.sizes import ModelSize, engine_loads, precision_on
from keenwatch.models.smolvlm import SmolVlm
from keenwatch.models.transformers_engine import TransformersEngine
from keenwatch.models.vllm_engine import VllmEngine
from keenwatch.models.xclip import XClip

logger = logging.getLogger(__name__)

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
    engine: str = "transformers",
    tensor_parallel: int = 1,
    vllm_options: Mapping[str, Any] | None = None,
    seats: Seats | None = None,
) -> Engine:
    """Only `parts` stay in memory. `engine` runs the language part; the vision tower always runs in transformers.

    A part with no seat runs on the CPU. Without `seats`, the model has the usable cards to itself.
    """
    if engine != "vllm" and (tensor_parallel != 1 or precision == "fp8"):
        raise InputError(f"{'fp8' if precision == 'fp8' else 'tensor parallelism'} needs the vllm engine")
    if seats is None:
        cards = probe_here().cards
        loads = engine_loads(name, size_of(name), parts, cards, precision, engine, tensor_parallel) if cards else []
        seats = place(loads, cards)
    own = {part: seats.get((name, part), ON_THE_CPU) for part in parts}
    if engine != "vllm" or "language" not in parts:
        return _load_transformers(name, precision, own, own)
    encoder = _load_transformers(name, precision, [part for part in parts if part != "language"], own)
    options = {"quantization": "fp8"} if precision == "fp8" else {}
    return VllmEngine(encoder, str(fetch(name)), tensor_parallel, {**options, **(vllm_options or {})}, own["language"])


def size_of(name: str) -> ModelSize:
    """It downloads no weights."""
    folder = str(fetch_config(name))
    with _loading(name), torch.device("meta"):
        kind = _FAMILIES[_model_type(name, folder)]
        return ModelSize.of(kind.loader.from_config(transformers.AutoConfig.from_pretrained(folder)))


def require_host_room(name: str, precision: Precision, parts: Collection[Part]) -> None:
    size, precision = size_of(name), _choose_precision(precision, ON_THE_CPU, has_int8=False)
    require_room(name, sum(size.weight_bytes(part, precision) for part in parts))


def load_matcher(
    name: str,
    phrases: Sequence[str],
    precision: Precision = "auto",
    *,
    sees_motion: bool = False,
    seat: Seat = ON_THE_CPU,
) -> Matcher:
    device, folder = _claim_device(seat), fetch(name)
    precision = _choose_precision(precision, seat, has_int8=True)
    with _loading(name):
        model_type = transformers.PreTrainedConfig.get_config_dict(folder)[0].get("model_type")
        if sees_motion and model_type != "xclip":
            raise InputError(f"the action tier needs an X-CLIP model, which {name} is not")
        if not sees_motion and model_type != "siglip":
            raise InputError(f"the glance needs a SigLIP or SigLIP 2 model of fixed resolution, which {name} is not")
        given = folder, phrases, device, _dtype(precision)
        matcher = XClip(*given) if sees_motion else Siglip(*given, words_in_int8=precision == "int8")
    if precision == "int8":
        matcher.tower = Compiled(matcher.tower, folder)
    for weight in matcher.tower.parameters():  # Copies let go of the mapped file, and of all that was read from it.
        weight.data = weight.data.clone()
    return matcher


def load_text_tower(name: str) -> TextTower:
    folder = fetch(name)
    with _loading(name):
        return TextTower(folder)


def load_detector(
    name: str, pixels: int | None = None, precision: Precision = "auto", seat: Seat = ON_THE_CPU
) -> Detector:
    device, folder = _claim_device(seat), fetch(name)
    with _loading(name):
        return TransformersDetector(folder, pixels, device, _dtype(_choose_precision(precision, seat, has_int8=False)))


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the model {name}: {str(error).strip().splitlines()[0]}") from error


def _load_transformers(
    name: str, precision: Precision, parts: Collection[Part], seats: Mapping[Part, Seat]
) -> TransformersEngine:
    seat = seats.get("language") or seats["vision"]
    if not seat.cards:
        require_host_room(name, precision, parts)
    device, folder = _claim_device(seat), str(fetch(name))
    with _loading(name):
        model_type = _model_type(name, folder)
        kind = _FAMILIES[model_type]
        precision = _choose_precision(precision, seat, has_int8=kind is SmolVlm)
        # Weights stored in this precision are mapped, not read, so the parts that are dropped cost nothing.
        model = kind.loader.from_pretrained(folder, dtype=_dtype(precision), trust_remote_code=False)
        family = kind(folder, model.eval().requires_grad_(False))
    _place(family, parts, device)
    if precision == "int8":
        _speed_up(family, Path(folder))
    if seat.cards and family.language and family.is_recurrent and (reason := why_no_fast_kernels()):
        logger.warning("%s will be several times slower than it could be, because %s", name, reason)
    info = ModelInfo(
        name, model_type, device.type, precision, family.box_units, family.cell_pixels, not family.is_small
    )
    working_bytes = {part: seat.working_bytes for part, seat in seats.items() if seat.cards}
    return TransformersEngine(family, info, across_streams=bool(seat.cards), working_bytes=working_bytes)


def _speed_up(family: Family, folder: Path) -> None:
    """The language model is left out of int8, which would move its margins by a quarter of their spread."""
    if family.vision:
        family.vision = Compiled(family.vision, folder)
    family.dtype = _dtype(_choose_precision("auto", ON_THE_CPU, has_int8=False))
    for module in filter(None, (family.language, family.head)):
        for weight in module.parameters():  # Not the buffers: the rotary frequencies need all of their digits.
            weight.data = weight.data.to(family.dtype)


def why_no_fast_kernels() -> str:
    """transformers looks for these itself, and without them runs linear attention as a loop in float32."""
    try:
        import_module("fla.ops.gated_delta_rule")
    except Exception as error:  # Triton has errors of its own.
        return f"the kernels of fla-core cannot be loaded: {error}"
    return ""


def _model_type(name: str, folder: str) -> str:
    config, _ = transformers.PreTrainedConfig.get_config_dict(folder)
    if not (model_type := config.get("model_type")):
        raise InputError(f"cannot load the model {name}: it has no config.json that names a model_type")
    if model_type not in _FAMILIES:
        reason = "needs code of its own, which is never run" if "auto_map" in config else "is not supported"
        raise InputError(f"the model {name} ({model_type}) {reason}; the supported types are {', '.join(_FAMILIES)}")
    return str(model_type)


@explain_exhaustion()
def _place(family: Family, parts: Collection[Part], device: torch.device) -> None:
    if "vision" not in parts:
        family.vision = None
    if "language" not in parts:
        family.language = family.head = None
    for module in filter(None, (family.vision, family.language, family.head)):
        module.to(device)
    family.device = device


def _claim_device(seat: Seat) -> torch.device:
    if seat.cards:
        return torch.device("cuda", seat.cards[0].index)
    SHARED.turn = Cores()
    return torch.device("cpu")


def _dtype(precision: Precision) -> torch.dtype:
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def _choose_precision(asked: Precision, seat: Seat, *, has_int8: bool) -> Precision:
    """For what transformers runs."""
    asked = "auto" if asked == "fp8" else asked
    if seat.cards:
        return precision_on(seat.cards, asked)
    capabilities = torch.cpu.get_capabilities()
    has_int8 = has_int8 and bool(capabilities.get("avx2"))
    if asked == "auto":
        has_bfloat16 = any(capabilities.get(flag) for flag in ("avx512_bf16", "amx_bf16", "bf16"))
        return "int8" if has_int8 else "bfloat16" if has_bfloat16 else "float32"
    return "float32" if asked == "int8" and not has_int8 else asked
