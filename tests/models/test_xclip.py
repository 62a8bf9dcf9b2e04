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


@pytest.fixture(scope="module")
def stock_logits():
    folder = hub.fetch(MODEL)
    tokens = AutoTokenizer.from_pretrained(folder)(PHRASES, padding=True, return_tensors="pt")
    pixels = AutoImageProcessor.from_pretrained(folder)(CLIP, return_tensors="pt")
    with torch.no_grad():
        stock = AutoModel.from_pretrained(folder)(**tokens, **pixels)
    return 100 * stock.video_embeds @ stock.text_embeds[0].T


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.01), ("int8", 0.7)])
async def test_logits_are_the_stock_models(stock_logits, precision, tolerance):
    logits, *_ = await load_matcher(MODEL, PHRASES, precision, sees_motion=True).match(CLIP, Priority.SCORING)
    np.testing.assert_allclose(logits, stock_logits, atol=tolerance)


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "siglip"}')
    with pytest.raises(InputError, match="needs an X-CLIP"):
        load_matcher(str(tmp_path), PHRASES, sees_motion=True)
