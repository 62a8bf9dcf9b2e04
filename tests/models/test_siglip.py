"""The real SigLIP 2."""

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoProcessor

from keenwatch.config.loading import load_profile
from keenwatch.core.errors import InputError
from keenwatch.core.methods.boxes import PARTS
from keenwatch.core.priorities import Priority
from keenwatch.models import hub, phrase_cache, siglip
from keenwatch.models.loading import load_matcher
from keenwatch.video.drawn import house_fire

MODEL = load_profile("cpu").glance.model
PHRASES = ["a house on fire", "a house and its garden"]
QUIET, *_, BURNING = house_fire(1)


async def test_logits_are_the_stock_models_and_phrases_are_embedded_once(tmp_path, monkeypatch):
    monkeypatch.setattr(phrase_cache, "cached_assets_path", lambda *_: tmp_path)
    exact, embedding, *_ = await load_matcher(MODEL, PHRASES, "float32").match([BURNING, QUIET], Priority.SCORING)
    monkeypatch.setattr(siglip, "TextTower", None)
    default, *_ = await load_matcher(MODEL, PHRASES).match([BURNING, QUIET], Priority.SCORING)

    folder = hub.fetch(MODEL)
    inputs = AutoProcessor.from_pretrained(folder)(
        text=PHRASES, images=[BURNING, QUIET], padding="max_length", max_length=64, return_tensors="pt"
    )
    with torch.no_grad():
        stock = AutoModel.from_pretrained(folder)(**inputs)
    np.testing.assert_allclose(exact, 100 * stock.image_embeds @ stock.text_embeds.T, atol=1e-2)
    np.testing.assert_allclose(embedding, stock.image_embeds, atol=1e-3)
    np.testing.assert_allclose(default, exact, atol=0.7)
    assert default.argmax(1).tolist() == [0, 1]


async def test_embeddings_in_int8_stay_close_to_the_exact_ones():
    pictures = [*house_fire(1)][::2]
    exact, rounded = [
        (await load_matcher(MODEL, PHRASES, precision).match(pictures, Priority.SCORING))[1]
        for precision in ("float32", "int8")
    ]
    assert (exact * rounded).sum(1).mean() > 0.998


async def test_the_parts_of_a_picture_say_where_in_it_a_phrase_fits():
    corner = np.vstack([np.hstack([QUIET, QUIET, QUIET])] * 2 + [np.hstack([BURNING, QUIET, QUIET])])
    _, _, by_part, _ = await load_matcher(MODEL, PHRASES).match([corner], Priority.SCORING)
    best = PARTS[(by_part[:, 0] - by_part[:, 1]).argmax()]
    assert best.x1 < 1 / 3 and best.y2 > 2 / 3


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(InputError, match="needs a SigLIP"):
        load_matcher(str(tmp_path), PHRASES)


def test_weights_that_another_program_left_in_the_cache_are_completed(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"vision_config": {}}')
    for name in ("model.safetensors", "tokenizer_config.json"):
        (tmp_path / name).touch()
    asked = []
    monkeypatch.setattr(hub, "snapshot_download", lambda *_, **__: [])
    monkeypatch.setattr(hub, "_snapshot", lambda name, local_files_only: asked.append(local_files_only) or tmp_path)
    hub.fetch("some/model")
    (tmp_path / "preprocessor_config.json").touch()
    hub.fetch("some/model")
    assert asked == [True, False, True]
