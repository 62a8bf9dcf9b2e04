"""Another family than the default's, as a tiny random model. tests/analysis/rules runs the real one."""

import numpy as np
import pytest
import transformers

from keenwatch.core.errors import InputError
from keenwatch.core.priorities import Priority
from keenwatch.models.loading import load_detector


@pytest.mark.parametrize("pixels", [None, 20_000])
async def test_a_detector_that_rates_each_class_alone_loads_from_a_folder(tmp_path, pixels):
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16, 24, 32], depths=[1] * 4, out_indices=[2, 3, 4]
    )
    sizes = {"encoder_hidden_dim": 32, "d_model": 32, "decoder_in_channels": [32] * 3, "decoder_layers": 1}
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[16, 24, 32],
        num_queries=10,
        id2label={0: "Person", 1: "forklift"},
        **sizes,
    )
    transformers.RTDetrForObjectDetection(config).save_pretrained(tmp_path)
    transformers.RTDetrImageProcessor(size={"height": 128, "width": 128}).save_pretrained(tmp_path)
    detector = load_detector(str(tmp_path), pixels)
    found = await detector.detect(np.zeros((90, 160, 3), np.uint8), Priority.SCORING)
    assert (detector.classes, found.chances.shape, found.is_exclusive) == (["person", "forklift"], (10, 2), False)
    assert ((found.corners >= 0) & (found.corners <= 1)).all()
    pictures = [np.random.default_rng(n).integers(0, 256, (90 + n % 2 * 60, 160, 3), np.uint8) for n in range(3)]
    for together, picture in zip(detector._detect(pictures), pictures, strict=True):
        alone = await detector.detect(picture, Priority.SCORING)
        np.testing.assert_allclose(np.sort(together.chances, None), np.sort(alone.chances, None), atol=1e-4)


def test_a_model_that_is_no_detector_is_refused_in_one_line(tmp_path):
    transformers.LlamaConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="cannot load the model"):
        load_detector(str(tmp_path))
