"""PARSEE-VAD's procedure in stock transformers, as the thing to beat.

Every window encodes all nine frames and is prefilled once. q2 and q3 are always asked, one question at a time.
"""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from keenwatch.config.profile import Profile
from keenwatch.core.methods.routing import due
from keenwatch.core.questions import Question
from keenwatch.models.hub import fetch
from keenwatch.video.pictures import Picture


class Baseline:
    def __init__(self, profile: Profile, dtype: torch.dtype) -> None:
        folder = fetch(profile.models.scoring)
        self._profile = profile
        self._processor = AutoProcessor.from_pretrained(folder)
        self._model = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)

    @torch.inference_mode()
    def margins(self, pictures: Sequence[Picture]) -> dict[str, float]:
        turn = [{"role": "user", "content": [*[{"type": "image"}] * len(pictures), {"type": "text", "text": "@"}]}]
        opening, closing = self._processor.apply_chat_template(turn, add_generation_prompt=True).split("@")
        inputs = self._processor(text=opening, images=[list(pictures)], do_image_splitting=False, return_tensors="pt")
        prefix = self._model(**inputs, use_cache=True, logits_to_keep=1).cache
        tokenizer, propositions = self._processor.tokenizer, self._profile.propositions

        def margin(question: Question) -> float:
            tail = tokenizer(question.text + closing, return_tensors="pt").input_ids
            logits = self._model(input_ids=tail, cache=copy.deepcopy(prefix), logits_to_keep=1).logits[0, -1]
            affirming, denying = (tokenizer.encode(f" {answer}")[0] for answer in question.answers)
            return float(logits[affirming] - logits[denying])

        margins: dict[str, float] = {}
        routes = {name: p.when for name, p in propositions.items()} | {"q3": ()}
        while names := due(routes, margins):
            for name in names:
                margins[name] = float(np.mean([*map(margin, self._profile.prompts.questions(propositions[name]))]))
        return margins
