"""The engine that runs the language part in vLLM, fed with embeddings from the transformers vision tower."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray

from keenwatch.core.errors import InputError
from keenwatch.core.isolation import isolate_vllm
from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models.admission import Admission, together
from keenwatch.models.cards import Card
from keenwatch.models.chat import Tokens
from keenwatch.models.engine import Embedding, Prompt
from keenwatch.models.family import Family
from keenwatch.models.generation import prompt_path, reply_text
from keenwatch.models.memory import ADVICE
from keenwatch.models.placement import ON_THE_CPU, Seat
from keenwatch.models.progress import CALLS
from keenwatch.models.qwen import Qwen, Qwen3Vl
from keenwatch.models.schemas import with_fixed_layout
from keenwatch.models.transformers_engine import TransformersEngine

_VISIBLE = "CUDA_VISIBLE_DEVICES"
MATCH_UNIT = 16
"""Prefix hits end on a multiple of this. Left alone, a model with recurrent layers hits only every 528 or more."""
_MAX_CONTEXT = 32768
_ROOM_FOR_A_WHOLE_CONTEXT = 5e9
_BYTES_A_SEQUENCE = 0.12e9  # Qwen3.5-9B's recurrent state, and a window's keys and values.
_SEQUENCES_A_WINDOW, _MAX_SEQUENCES = 4, 256


def _import_vllm() -> Any:
    isolate_vllm()
    os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")  # Standard output is for results.
    try:
        return import_module("vllm")
    except ImportError as error:
        raise InputError(f"the vllm engine needs vLLM, which the `vllm` extra installs: {error}") from error


def memory_arguments(seat: Seat) -> dict[str, Any]:
    """vLLM's own defaults suit a card of 80 GB that it has to itself."""
    if not seat.cards:
        return {}
    sequences = int(min(max(seat.working_bytes // _BYTES_A_SEQUENCE, _SEQUENCES_A_WINDOW), _MAX_SEQUENCES))
    arguments = {"gpu_memory_utilization": round(seat.share, 3), "max_num_seqs": sequences}
    # At -1, vLLM takes the longest context that it has room for.
    return arguments | ({"max_model_len": -1} if seat.working_bytes < _ROOM_FOR_A_WHOLE_CONTEXT else {})


@contextmanager
def only_visible(cards: Sequence[Card]) -> Iterator[None]:
    """To the processes that are started meanwhile. vLLM always takes the first cards that it sees."""
    before = os.environ.get(_VISIBLE)
    if cards:
        os.environ[_VISIBLE] = ",".join(before.split(",")[card.index] if before else str(card.index) for card in cards)
    try:
        yield
    finally:
        os.environ.pop(_VISIBLE, None)
        os.environ.update({} if before is None else {_VISIBLE: before})


def _arguments(family: Family, folder: str) -> dict[str, Any]:
    arguments = {
        "model": folder,
        "dtype": family.dtype,
        "max_model_len": min(_MAX_CONTEXT, family.config.max_position_embeddings),
        "enable_prefix_caching": True,
        "scheduling_policy": "priority",
        "logprobs_mode": "raw_logits",
        "max_logprobs": -1,
        "hf_overrides": {"head_dtype": "float32"},  # bfloat16 logits move in steps of 0.125.
        "structured_outputs_config": {"backend": "guidance"},
        "generation_config": "vllm",
        "disable_log_stats": True,
    }
    if isinstance(family, Qwen):
        # With limits of 0, vLLM loads no vision tower. It then drops Qwen3-VL's levels too, so that keeps an idle one.
        limits = {"image": _MAX_CONTEXT if isinstance(family, Qwen3Vl) else 0, "video": 0}
        arguments |= {"enable_mm_embeds": True, "limit_mm_per_prompt": limits, "skip_mm_profiling": True}
    elif family.cell_pixels:
        raise InputError("the vllm engine runs Qwen and text-only models; use the transformers engine for this one")
    if family.is_recurrent:
        arguments["prefix_match_unit"] = MATCH_UNIT
    return arguments


class VllmEngine:
    def __init__(
        self,
        encoder: TransformersEngine,
        folder: str,
        tensor_parallel: int,
        options: Mapping[str, Any],
        seat: Seat = ON_THE_CPU,
    ) -> None:
        """`options` are vLLM's own engine arguments, and take the place of ours."""
        self.info = encoder.info
        self.family = encoder.family
        self._encoder = encoder
        self._image_ids: WeakKeyDictionary[Embedding, str] = WeakKeyDictionary()
        arguments = _arguments(self.family, folder) | {
            "tensor_parallel_size": tensor_parallel,
            # Named, because vLLM would otherwise turn to Ray when it runs inside Ray or finds too few GPUs.
            "distributed_executor_backend": "mp" if tensor_parallel > 1 else "uni",
        }
        arguments |= {**memory_arguments(seat), **options}
        self.admission = Admission(max(1, int(arguments.get("max_num_seqs", _MAX_SEQUENCES)) // _SEQUENCES_A_WINDOW))
        self._vllm = _import_vllm()
        try:
            with only_visible(seat.cards):
                self._llm = self._vllm.AsyncLLMEngine.from_engine_args(self._vllm.AsyncEngineArgs(**arguments))
        except (RuntimeError, ValueError, TypeError) as error:
            reason = " ".join(str(error).split())
            raise InputError(f"vLLM cannot start {self.info.name}: {reason} If memory is short, {ADVICE}") from error

    @property
    def is_dead(self) -> bool:
        """vLLM runs the model in another process, and never starts that again."""
        return bool(self._llm.errored)

    def close(self) -> None:
        self._llm.shutdown()

    async def encode(self, picture: NDArray[np.uint8], priority: Priority) -> Embedding:
        return await self._encoder.encode(picture, priority)

    def prefix(self, images: Sequence[Embedding], priority: Priority) -> "_Prefix":
        return _Prefix(self, tuple(images), priority)

    async def generate(self, prompts: Sequence[Prompt], priority: Priority) -> list[str]:
        return await together(self._reply(prompt, priority) for prompt in prompts)

    async def _reply(self, prompt: Prompt, priority: Priority) -> str:
        images, tokens = prompt_path(self.family, prompt, self._llm.model_config.max_model_len)
        sampling: dict[str, Any] = {"max_tokens": prompt.max_tokens, "stop_token_ids": list(self.family.stop_tokens)}
        if prompt.json_schema:
            schema = with_fixed_layout(prompt.json_schema)
            sampling["structured_outputs"] = self._vllm.sampling_params.StructuredOutputsParams(json=schema)
        output = await self.request(self.opening(images), tokens, priority, **sampling)
        return reply_text(self.family, prompt, list(output.outputs[0].token_ids))

    def opening(self, images: Sequence[Embedding]) -> dict[str, Any]:
        """A prompt up to its text. vLLM widens each image's one placeholder token."""
        prompt: dict[str, Any] = {"prompt_token_ids": list(self.family.chat.opening(len(images)))}
        if images and isinstance(self.family, Qwen):
            embeds = torch.cat([self.family.to_tensor(image, "cpu") for image in images])
            grids = torch.tensor([self.family.patch_grid(image) for image in images])
            prompt["multi_modal_data"] = {"image": {"image_embeds": embeds, "image_grid_thw": grids}}
            # Ids spare hashing megabytes for each question. One is never reused: vLLM would give the old answer.
            prompt["multi_modal_uuids"] = {"image": [self._image_ids.setdefault(i, uuid4().hex) for i in images]}
        return prompt

    async def request(self, opening: dict[str, Any], tokens: Tokens, priority: Priority, **sampling: Any) -> Any:
        prompt = opening | {"prompt_token_ids": [*opening["prompt_token_ids"], *tokens]}
        so_far = self._vllm.sampling_params.RequestOutputKind.CUMULATIVE
        parameters = self._vllm.SamplingParams(temperature=0, detokenize=False, output_kind=so_far, **sampling)
        async for output in self._llm.generate(prompt, parameters, uuid4().hex, priority=int(priority)):
            CALLS.advance()
            latest = output
        return latest


class _Prefix:
    def __init__(self, engine: VllmEngine, images: tuple[Embedding, ...], priority: Priority) -> None:
        self._engine = engine
        self._images = images
        self._priority = priority
        self._opening: dict[str, Any] | None = None
        self.cached_tokens: list[int] = []
        """For each question so far, how many tokens vLLM found in its cache. A miss shows nowhere else."""

    async def ask(self, questions: Sequence[Question]) -> list[NDArray[np.float32]]:
        if not questions:
            return []
        tokenised = [self._engine.family.chat.question(len(self._images), question) for question in questions]
        async with self._engine.admission.place(self._priority):
            if self._opening is None:
                opening = self._engine.opening(self._images)
                if self._images:  # Recurrent state is kept only near a request's end, so one must end after the images.
                    await self._engine.request(opening, tokenised[0][0][:1], self._priority, max_tokens=1)
                self._opening = opening
            return await together(self._logits(self._opening, *question) for question in tokenised)

    async def _logits(self, opening: dict[str, Any], tokens: Tokens, answers: Tokens) -> NDArray[np.float32]:
        ids = list(answers)
        output = await self._engine.request(opening, tokens, self._priority, max_tokens=1, logprob_token_ids=ids)
        self.cached_tokens.append(output.num_cached_tokens)
        logits = output.outputs[0].logprobs[0]
        return np.array([logits[token].logprob for token in answers], dtype=np.float32)
