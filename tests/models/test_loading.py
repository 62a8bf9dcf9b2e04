import json
import os
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from keenwatch.core.errors import InputError
from keenwatch.core.priorities import Priority
from keenwatch.models import hub, memory
from keenwatch.models.loading import load_engine, size_of, why_no_fast_kernels
from plain_model import QUESTIONS, PlainModel, assert_same_logits, pictures


@pytest.mark.parametrize(
    ("kind", "box_units", "cell_pixels"),
    [("qwen2_5_vl", "pixels", 28), ("qwen3_vl", "thousandths", 32), ("qwen3_5", "thousandths", 32)],
)
async def test_parts_loaded_apart_work_together_in_bfloat16(tiny_folder, kind, box_units, cell_pixels):
    encoder, reasoner = (load_engine(tiny_folder(kind), "bfloat16", [part]) for part in ("vision", "language"))
    assert (encoder.family.language, encoder.family.head, reasoner.family.vision) == (None, None, None)
    assert (reasoner.info.family, reasoner.info.box_units, reasoner.info.cell_pixels) == (kind, box_units, cell_pixels)
    window = pictures(0, (64, 96))
    image = await encoder.encode(window[0], Priority.SCORING)
    assert image.tokens.dtype == np.uint16
    logits = await reasoner.prefix([image], Priority.SCORING).ask(QUESTIONS)
    assert_same_logits(logits, PlainModel(tiny_folder(kind)).answers(window, QUESTIONS), tolerance=0.1)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "llava"}, r"\(llava\) is not supported; the supported types are smolvlm, qwen2_5_vl"),
        ({"model_type": "videollama3_qwen2", "auto_map": {"AutoConfig": "own.Config"}}, "needs code of its own"),
        ({}, "names a model_type"),
    ],
)
def test_an_unusable_model_gets_one_line(tmp_path, config, message):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message) as caught:
        load_engine(str(tmp_path))
    assert "\n" not in str(caught.value)


def test_cut_short_weights_get_one_line(tiny_folder, tmp_path):
    weights = shutil.copytree(tiny_folder("llama"), tmp_path / "model") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match="cannot load the model"):
        load_engine(str(weights.parent))


def test_a_model_too_large_for_memory_names_a_profile(tmp_path):
    config = {"model_type": "llama", "hidden_size": 2**20, "intermediate_size": 2**22, "num_hidden_layers": 1}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=r"needs [\d.]+ GB .* `--profile cpu`"):
        load_engine(str(tmp_path))


def test_running_out_of_gpu_memory_names_a_profile():
    with pytest.raises(InputError, match="--profile cpu"), memory.explain_exhaustion():
        raise torch.OutOfMemoryError


async def test_a_text_model_refuses_pictures(tiny_folder):
    with pytest.raises(InputError, match="text only"):
        await load_engine(tiny_folder("llama")).encode(pictures(0, (32, 32))[0], Priority.SCORING)


def test_tensor_parallelism_needs_vllm(tiny_folder):
    with pytest.raises(InputError, match="needs the vllm engine"):
        load_engine(tiny_folder("llama"), tensor_parallel=2)


def test_vllm_is_isolated_before_it_is_imported_and_its_absence_is_explained(tiny_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if not k.startswith("VLLM_")})
    with pytest.raises(InputError, match="`vllm` extra"):
        load_engine(tiny_folder("llama"), engine="vllm")
    assert (os.environ["VLLM_NO_USAGE_STATS"], os.environ["VLLM_HOST_IP"]) == ("1", "127.0.0.1")


def test_a_models_size_comes_from_its_config(tiny_folder):
    size, engine = size_of(tiny_folder("qwen3_5")), load_engine(tiny_folder("qwen3_5"))
    vision, language, head = (
        sum(weight.numel() for weight in module.parameters())
        for module in (engine.family.vision, engine.family.language, engine.family.head)
    )
    assert (size.vision, size.layers + size.vocabulary, size.vocabulary) == (vision, language + head, 2 * head)


@pytest.mark.parametrize("size", [19.3e6, 1e18])
def test_a_download_says_its_size_first_and_is_refused_if_the_disk_is_too_small(monkeypatch, caplog, tmp_path, size):
    def download(name, dry_run=False, local_files_only=False, **_):
        if local_files_only:
            raise OSError
        assert dry_run or "Downloading large/model: 0.0 GB" in caplog.text
        return [SimpleNamespace(file_size=size, will_download=True)] if dry_run else tmp_path

    monkeypatch.setattr(hub, "snapshot_download", download)
    if size < 1e9:
        assert hub.fetch("large/model") == tmp_path
    else:
        with pytest.raises(InputError, match="has room for"):
            hub.fetch("large/model")


def test_the_fast_kernels_are_installed_and_their_absence_is_named(monkeypatch):
    assert why_no_fast_kernels() == ""
    monkeypatch.setitem(sys.modules, "fla.ops.gated_delta_rule", None)
    assert "fla-core cannot be loaded" in why_no_fast_kernels()
