"""A model as stock transformers runs it, through its own processor and with no cache: what the engines must equal."""

import numpy as np
import torch
import transformers as hf
from torch.nn.functional import interpolate

from keenwatch.core.questions import Question

QUESTIONS = [
    Question("Is the current event Normal or Abnormal?\nA. Normal\nB. Abnormal", ("A", "B")),
    Question("Is the current event Normal or Abnormal?\nA. Abnormal\nB. Normal", ("B", "A")),
    Question("Fire?", ("Y", "N")),
    Question("Rate the scene.", tuple("0123456789"), lead="0."),
]


def pictures(seed, *sizes):
    random = np.random.default_rng(seed)
    return [random.integers(0, 256, (*size, 3), dtype=np.uint8) for size in sizes]


class PlainModel:
    def __init__(self, folder):
        self.sees = hasattr(hf.AutoConfig.from_pretrained(folder), "vision_config")
        self.model = (hf.AutoModelForImageTextToText if self.sees else hf.AutoModelForCausalLM).from_pretrained(folder)
        self.tokenizer = hf.AutoTokenizer.from_pretrained(folder)
        self.processor = hf.AutoProcessor.from_pretrained(folder) if self.sees else self.tokenizer

    @torch.inference_mode()
    def logits(self, images, text, lead="", reply=()):
        content = [*[{"type": "image"}] * len(images), {"type": "text", "text": text}] if self.sees else text
        chat = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        shown = {"images": [*map(self._shrunk, images)], "do_resize": False} if images else {}
        inputs = self.processor(text=[chat + lead], return_tensors="pt", **shown)
        del inputs["attention_mask"]
        tail = torch.tensor([reply], dtype=torch.long)
        inputs["input_ids"] = torch.cat([inputs["input_ids"], tail], 1)
        if "mm_token_type_ids" in inputs:
            inputs["mm_token_type_ids"] = torch.cat([inputs["mm_token_type_ids"], torch.zeros_like(tail)], 1)
        self.model.model.rope_deltas = None  # Left over from the last call's images.
        return self.model(**inputs, use_cache=False).logits[0, -1]

    def _shrunk(self, image):
        """The processor rounds to the nearest cell, and so may enlarge."""
        cell = self.processor.image_processor.patch_size * self.processor.image_processor.merge_size
        size = [side // cell * cell for side in image.shape[:2]]
        return interpolate(torch.tensor(image).permute(2, 0, 1)[None], size, mode="bicubic", antialias=True)[0]

    def answers(self, images, questions):
        ids = self.tokenizer.convert_tokens_to_ids
        return [self.logits(images, q.text, q.lead)[ids(list(q.answers))].numpy() for q in questions]

    def greedy(self, images, text, max_tokens, lead=""):
        reply = []
        while len(reply) < max_tokens and self.tokenizer.eos_token_id not in reply:
            reply.append(int(self.logits(images, text, lead, reply).argmax()))
        return (lead + self.tokenizer.decode(reply, skip_special_tokens=True)).strip()


def assert_same_logits(ours, theirs, tolerance=1e-4):
    np.testing.assert_allclose(np.concatenate(ours), np.concatenate(theirs), atol=tolerance)
