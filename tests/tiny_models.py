"""Tiny random models of the real architectures, each with a tokenizer, a chat template and a processor."""

from pathlib import Path

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

VISION_KINDS = ("qwen2_5_vl", "qwen3_vl", "qwen3_5")
TEXT_KINDS = ("llama", "mistral", "qwen2", "qwen3")

_MARKS = {
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
}
_CORPUS = [
    '{"bbox_2d": [1, 2, 3, 4], "confidence": 0.5}',
    "user\nassistant\n\nIs the current event Normal or Abnormal? Answer with one letter, A or B. Yes. No.",
    "Describe what the people in these frames are doing, and rate how suspicious the scene is.",
]
_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role + '\n' }}"
    "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}{% else %}<|vision_start|><|image_pad|><|vision_end|>{% endif %}"
    "{% endfor %}{% endif %}{{ '<|im_end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
_THINKING = "{{ '<think>\n' }}{% if enable_thinking is false %}{{ '\n</think>\n\n' }}{% endif %}"


def build(kind, folder):
    """Saves the model in `folder` and returns that. The same kind always gets the same weights."""
    folder = Path(folder)
    tokenizer = build_tokenizer(kind)
    loader = hf.AutoModelForImageTextToText if kind in VISION_KINDS else hf.AutoModelForCausalLM
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = loader.from_config(build_config(kind, tokenizer))
    for name, weight in model.named_parameters():
        if name.endswith("A_log"):  # A slow decay, so that the recurrent state still matters after the images.
            weight.data.fill_(-4)
    model.save_pretrained(folder)
    (build_processor(kind, tokenizer) if kind in VISION_KINDS else tokenizer).save_pretrained(folder)
    return folder


def build_tokenizer(kind, corpus=()):
    """Byte-level, with a token for each digit, like Qwen's."""
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    bpe.decoder = decoders.ByteLevel()
    controls = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", *_MARKS.values()]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=controls, initial_alphabet=alphabet, show_progress=False)
    bpe.train_from_iterator([*_CORPUS, *corpus], trainer)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=bpe,
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        chat_template=_TEMPLATE + (_THINKING if kind == "qwen3_5" else ""),
    )


def build_processor(kind, tokenizer):
    old = kind == "qwen2_5_vl"
    patches = {"patch_size": 14} if old else {"patch_size": 16, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    return (hf.Qwen2_5_VLProcessor if old else hf.Qwen3VLProcessor)(
        image_processor=hf.Qwen2VLImageProcessor(**patches),
        video_processor=(hf.Qwen2VLVideoProcessor if old else hf.Qwen3VLVideoProcessor)(**patches),
        tokenizer=tokenizer,
        chat_template=tokenizer.chat_template,
    )


def build_config(kind, tokenizer):
    text = {
        "vocab_size": (len(tokenizer) // 64 + 1) * 64,  # Padded, as real heads are.
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 32,
        "max_position_embeddings": 8192,
        "initializer_range": 0.1,  # Large enough that a wrong position or a wrong image moves the logits.
        "bos_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
    }
    if kind in TEXT_KINDS:
        return hf.AutoConfig.for_model(kind, **text, **({"sliding_window": 16} if kind == "mistral" else {}))
    vision = {"depth": 2, "hidden_size": 64, "intermediate_size": 64, "num_heads": 2, "out_hidden_size": 64}
    vision["initializer_range"] = text["initializer_range"]
    rope = {"rope_type": "default", "rope_theta": 1000.0, "mrope_section": [6, 5, 5]}
    if kind == "qwen2_5_vl":
        vision["fullatt_block_indexes"] = [1]
    else:
        vision["num_position_embeddings"] = 64
        rope["mrope_interleaved"] = True
    if kind == "qwen3_vl":
        vision["deepstack_visual_indexes"] = [0, 1]
        text["num_hidden_layers"] = 3  # The last level must pass through attention to reach the answer.
    if kind == "qwen3_5":
        rope |= {"partial_rotary_factor": 0.5, "mrope_section": [3, 3, 2]}
        text |= {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2}
        text |= {"linear_num_value_heads": 4, "linear_key_head_dim": 128, "linear_value_head_dim": 128}
        text |= {"num_attention_heads": 4, "num_key_value_heads": 4}  # Gives vLLM blocks of about the real length.
    text["rope_parameters"] = rope
    return hf.AutoConfig.for_model(kind, text_config=text, vision_config=vision, **mark_ids(tokenizer))


def mark_ids(tokenizer):
    return {name: tokenizer.convert_tokens_to_ids(token) for name, token in _MARKS.items()}
