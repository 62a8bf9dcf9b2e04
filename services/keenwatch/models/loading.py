"""Load a model by hub name or folder onto the best device, in the best precision for it."""

from collections.abc import Collection

import torch
import transformers

from keenwatch.errors import InputError
from keenwatch.models.engine import ModelInfo, Part, Precision
from keenwatch.models.family import Family
from keenwatch.models.hub import fetch
from keenwatch.models.smolvlm import SmolVlm
from keenwatch.models.transformers_engine import TransformersEngine

_FAMILIES: dict[str, type[Family]] = {"smolvlm": SmolVlm}


def load_engine(
    name: str, precision: Precision = "auto", parts: Collection[Part] = ("vision", "language")
) -> TransformersEngine:
    """Only `parts` stay in memory."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if precision == "auto":
        precision = "bfloat16" if _has_fast_bfloat16(device) else "float32"
    folder = str(fetch(name))
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        kind = _FAMILIES.get(config.model_type, Family)
        model = kind.loader.from_pretrained(folder, dtype=getattr(torch, precision), trust_remote_code=False)
        family = kind(folder, model.eval().requires_grad_(False))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the model {name}: {str(error).splitlines()[0]}") from error
    if "vision" not in parts:
        family.vision = None
    if "language" not in parts:
        family.language = family.head = None
    for module in filter(None, (family.vision, family.language, family.head)):
        module.to(device)
    family.device = device
    info = ModelInfo(name, config.model_type, device.type, precision, family.box_units, family.cell_pixels)
    return TransformersEngine(family, info)


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16", "bf16"))
