"""Random weights for the GPU checks and benchmark, so that nothing is downloaded."""

from pathlib import Path
from typing import Any

import torch
import transformers as hf

import tiny_models
from gpu_workload import ALWAYS, SPECIALIST

KIND = "qwen3_5"
PHRASES = ["a fire", "a fight", "a quiet street"]
_TINY = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def full_config(tokenizer: Any) -> Any:
    """transformers' defaults are the 9B model's sizes, except for the width that the vision tower gives out."""
    rope = {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.25, "mrope_interleaved": True}
    return hf.AutoConfig.for_model(
        KIND,
        text_config={"rope_parameters": rope | {"mrope_section": [11, 11, 10]}},
        vision_config={"out_hidden_size": 4096},
        **tiny_models.mark_ids(tokenizer),
    )


def random_qwen(folder: str, device: torch.device, *, tiny: bool) -> tuple[Any, Any]:
    """The model and its processor. `folder` gets everything but the weights."""
    # Trained on the questions, so that a word is one token, as in the real vocabulary.
    tokenizer = tiny_models.build_tokenizer(KIND, [question.text for question in ALWAYS + SPECIALIST])
    config = tiny_models.build_config(KIND, tokenizer) if tiny else full_config(tokenizer)
    torch.manual_seed(0)
    with device:
        model = hf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    config.architectures = [type(model).__name__]
    config.save_pretrained(folder)
    processor = tiny_models.build_processor(KIND, tokenizer)
    processor.save_pretrained(folder)
    return model.eval().requires_grad_(False), processor


def random_matcher(folder: Path, *, sees_motion: bool, tiny: bool) -> str:
    """transformers' defaults are the sizes of SigLIP base and X-CLIP base/32."""
    sizes = {"text_config": _TINY, "vision_config": _TINY} if tiny else {}
    model = hf.XCLIPModel(hf.XCLIPConfig(**sizes)) if sees_motion else hf.SiglipModel(hf.SiglipConfig(**sizes))
    for part in (model, hf.SiglipImageProcessor(), tiny_models.build_tokenizer("llama")):
        part.save_pretrained(folder)
    return str(folder)


def random_detector(folder: Path) -> str:
    backbone = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16, 24, 32], depths=[1] * 4, out_indices=[4])
    config = hf.DetrConfig(backbone_config=backbone, d_model=32, encoder_layers=1, decoder_layers=1, num_queries=5)
    for part in (hf.DetrForObjectDetection(config), hf.DetrImageProcessor()):
        part.save_pretrained(folder)
    return str(folder)
