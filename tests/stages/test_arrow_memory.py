import weakref

import numpy as np

from keenwatch.models.engine import Embedding
from keenwatch.stages.arrow import from_bytes, to_bytes


def test_an_array_that_has_been_sent_is_not_kept_alive():
    tokens = np.ones((64, 960), np.float32)
    alive, batch = weakref.ref(tokens), to_bytes([Embedding(tokens, 8, 8)], Embedding)
    del tokens
    assert alive() is None
    assert from_bytes(batch, Embedding)[0].tokens.sum() == 64 * 960
