"""The number formats that a model can run in."""

from typing import Literal

Precision = Literal["auto", "float32", "bfloat16", "int8", "fp8"]
"""int8 is for the vision towers of SmolVLM2, SigLIP and X-CLIP on an x86 CPU. The rest then runs in bfloat16, or in
float32 where the CPU has none. fp8 is for the language model's layers under vLLM."""
