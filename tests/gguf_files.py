"""SmolVLM2 as the two files that llama.cpp and Ollama read, made from the weights that other tests use."""

import json

import gguf
from safetensors.numpy import load_file

from keenwatch.models.hub import fetch

_TEXT, _VISION = "model.text_model.", "model.vision_model."
_TEMPLATE = (
    "<|im_start|>{% for message in messages %}{{ message['role'] | capitalize }}:"
    "{% if not message['content'].startswith('<') %} {% endif %}{{ message['content'] }}<end_of_utterance>\n"
    "{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)


def convert(name, folder, *, in_8_bits=False):
    """The paths of the language model and of the vision tower."""
    source, paths = fetch(name), (folder / "language.gguf", folder / "vision.gguf")
    config, weights = json.loads((source / "config.json").read_text()), load_file(source / "model.safetensors")
    text = config["text_config"]
    _write(_language(paths[0], text, source), _language_weights(weights, text), in_8_bits)
    _write(_vision(paths[1], config, weights), _vision_weights(weights), in_8_bits)
    return paths


def _write(writer, weights, in_8_bits):
    for name, weight in weights:
        is_rounded = in_8_bits and weight.ndim == 2 and "position" not in name
        kind = gguf.GGMLQuantizationType["Q8_0" if is_rounded else "F32"]
        writer.add_tensor(name, gguf.quantize(weight, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _language(path, config, source):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    controls = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | controls
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in controls else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(ids["<|im_start|>"])
    writer.add_eos_token_id(ids["<end_of_utterance>"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_TEMPLATE)
    return writer


def _language_weights(weights, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in weights.items():
        if name.startswith((_TEXT, "lm_head")):
            if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, where transformers rotates halves.
                weight = weight.reshape(-1, 2, config["head_dim"] // 2, weight.shape[1]).swapaxes(1, 2)
                weight = weight.reshape(-1, weight.shape[-1])
            yield names.get_name(name.replace(_TEXT, "model."), [".weight"]), weight


def _vision(path, config, weights):
    writer, own = gguf.GGUFWriter(path, "clip"), config["vision_config"]
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_image_size(own["image_size"])
    writer.add_vision_preproc_image_size(0)  # One tile for a picture.
    writer.add_vision_patch_size(own["patch_size"])
    writer.add_vision_embedding_length(own["hidden_size"])
    writer.add_vision_feed_forward_length(len(weights[f"{_VISION}encoder.layers.0.mlp.fc1.bias"]))
    writer.add_vision_block_count(sum(name.endswith("fc1.bias") for name in weights))
    writer.add_vision_head_count(own["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    return writer


def _vision_weights(weights):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, 12)
    for name, weight in weights.items():
        if name.startswith((_VISION, "model.connector.")):
            yield names.get_name(name, [".weight", ".bias"]), weight
