"""The real X-CLIP."""

import numpy as np
import pytest
import torch
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

from keenwatch.config.loading import load_profile
from keenwatch.core.errors import InputError
from keenwatch.core.priorities import Priority
from keenwatch.models import hub
from keenwatch.models.loading import load_matcher
from keenwatch.video.drawn import house_fire

MODEL = load_profile("cpu").action.model
PHRASES = ["a fire burning", "playing the piano"]
CLIP = [*house_fire(2, quiet_s=0, burning_s=4)]
CLIPS = {8: range(8), 5: [0, 1, 1, 2, 2, 3, 3, 4], 1: [0] * 8}
"""For a clip of so many pictures, which one each of the model's eight frames shows."""


@pytest.fixture(scope="module")
def stock_logits():
    folder = hub.fetch(MODEL)
    tokens = AutoTokenizer.from_pretrained(folder)(PHRASES, padding=True, return_tensors="pt")
    processor, model = AutoImageProcessor.from_pretrained(folder), AutoModel.from_pretrained(folder)
    clips = [processor([CLIP[index] for index in shown], return_tensors="pt") for shown in CLIPS.values()]
    with torch.no_grad():
        return [100 * stock.video_embeds @ stock.text_embeds[0].T for stock in (model(**tokens, **c) for c in clips)]


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.01), ("int8", 0.7)])
async def test_logits_are_the_stock_models(stock_logits, precision, tolerance):
    matcher = load_matcher(MODEL, PHRASES, precision, sees_motion=True)
    logits = [(await matcher.match(CLIP[:length], Priority.SCORING))[0] for length in CLIPS]
    np.testing.assert_allclose(logits, stock_logits, atol=tolerance)


async def test_the_same_clip_always_gets_the_same_logits():
    matcher = load_matcher(MODEL, PHRASES, sees_motion=True)
    assert len({(await matcher.match(CLIP[:5], Priority.SCORING))[0].tobytes() for _ in range(10)}) == 1


def test_clips_of_different_lengths_can_share_a_batch(stock_logits):
    matches = load_matcher(MODEL, PHRASES, "float32", sees_motion=True)._match([CLIP[:length] for length in CLIPS])
    np.testing.assert_allclose([logits for logits, *_ in matches], stock_logits, atol=0.01)


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "siglip"}')
    with pytest.raises(InputError, match="needs an X-CLIP"):
        load_matcher(str(tmp_path), PHRASES, sees_motion=True)
