"""The number formats that a model can run in."""

from typing import Literal

Precision = Literal["auto", "float32", "bfloat16", "int8", "fp8"]
"""int8 is for the vision towers of SmolVLM2 and SigLIP on an x86 CPU, and for part of a long window's prefill. The
rest stays in float32. fp8 is for the language model's layers under vLLM."""
