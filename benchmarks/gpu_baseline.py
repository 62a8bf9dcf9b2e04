"""The same work in stock transformers and in stock vLLM."""

import asyncio
import time
from copy import deepcopy
from typing import Any, Self
from uuid import uuid4

import numpy as np
import torch
from PIL import Image
from transformers import DynamicCache

from gpu_workload import Window
from keenwatch.core.isolation import isolate_vllm

_TEXT = "<question>"


def _around_the_question(processor: Any, window: Window) -> list[str]:
    content = [*[{"type": "image"}] * len(window.pictures), {"type": "text", "text": _TEXT}]
    turn = [{"role": "user", "content": content}]
    return processor.apply_chat_template(turn, add_generation_prompt=True, enable_thinking=False).split(_TEXT)


@torch.inference_mode()
def baseline_margins(model: Any, processor: Any, window: Window) -> list[float]:
    """The paper's procedure: encode every frame, prefill once, then ask one question at a time."""
    before, after = _around_the_question(processor, window)
    inputs = processor(text=[before], images=window.pictures, device=model.device, return_tensors="pt")
    prefix = DynamicCache(config=model.config)
    model(**inputs.to(model.device), past_key_values=prefix, use_cache=True, logits_to_keep=1)
    margins = []
    for question in (question for questions in window.rounds for question in questions):
        tail = processor.tokenizer(question.text + after, return_tensors="pt").input_ids.to(model.device)
        logits = model(input_ids=tail, past_key_values=deepcopy(prefix), use_cache=True, logits_to_keep=1).logits
        yes, no = logits[0, -1, processor.tokenizer.convert_tokens_to_ids(list(question.answers))].tolist()
        margins.append(yes - no)
    return margins


class StockVllm:
    """With its own vision tower and caches. Each question is a request with the window's pictures."""

    def __init__(self, folder: str, processor: Any, arguments: dict[str, Any]) -> None:
        isolate_vllm()
        import vllm

        own = {"max_model_len": 4096, "limit_mm_per_prompt": {"image": 9, "video": 0}, "enable_prefix_caching": True}
        self._llm = vllm.AsyncLLMEngine.from_engine_args(vllm.AsyncEngineArgs(model=folder, **own | arguments))
        self._processor, self._sampling = processor, vllm.SamplingParams(temperature=0, max_tokens=1, logprobs=20)
        self._random = np.random.default_rng(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._llm.shutdown()

    async def seconds(self, cameras: list[list[Window]]) -> float:
        for _ in range(2):  # The first round warms up.
            start = time.perf_counter()
            await asyncio.gather(*map(self._follow, cameras))
        return time.perf_counter() - start

    async def _follow(self, windows: list[Window]) -> None:
        images: list[Image.Image] = []
        for window in windows:
            kept = images[len(images) - window.kept :]
            images = kept + [self._unseen(picture) for picture in window.pictures[len(kept) :]]
            before, after = _around_the_question(self._processor, window)
            for questions in window.rounds:
                await asyncio.gather(*(self._ask(before + question.text + after, images) for question in questions))

    def _unseen(self, picture: Any) -> Image.Image:
        """The workload repeats a few pictures, which vLLM would find in its cache."""
        own = picture.copy()
        own[0] = self._random.integers(0, 256, own[0].shape)
        return Image.fromarray(own)

    async def _ask(self, text: str, images: list[Image.Image]) -> None:
        prompt = {"prompt": text, "multi_modal_data": {"image": images}}
        async for _ in self._llm.generate(prompt, self._sampling, uuid4().hex):
            pass
