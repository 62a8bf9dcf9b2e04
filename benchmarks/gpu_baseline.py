"""The paper's procedure in stock transformers: encode every frame, prefill once, then ask one question at a time."""

from copy import deepcopy
from typing import Any

import torch
from transformers import DynamicCache

from gpu_workload import Window

_TEXT = "<question>"


@torch.inference_mode()
def baseline_margins(model: Any, processor: Any, window: Window) -> list[float]:
    content = [*[{"type": "image"}] * len(window.pictures), {"type": "text", "text": _TEXT}]
    turn = [{"role": "user", "content": content}]
    before, after = processor.apply_chat_template(turn, add_generation_prompt=True, enable_thinking=False).split(_TEXT)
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
