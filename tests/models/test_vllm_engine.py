"""Against a real vLLM. docs/models.md says how to set one up on a CPU."""

import asyncio
import json
from importlib.util import find_spec

import pytest

from keenwatch.core.errors import InputError
from keenwatch.core.methods.grounding import BOX_SCHEMA
from keenwatch.core.priorities import Priority
from keenwatch.models.engine import Embedding, Prompt
from keenwatch.models.loading import load_engine
from keenwatch.models.tickets import QueueTicket, holding
from keenwatch.models.vllm_engine import MATCH_UNIT
from plain_model import QUESTIONS, assert_same_logits, pictures
from tiny_models import VISION_KINDS

pytestmark = [
    pytest.mark.skipif(not find_spec("vllm"), reason="vLLM is not installed"),
    pytest.mark.asyncio(loop_scope="module"),
]

NOW = Priority.SCORING
BLOCK = 32
SEQUENCES = 4
SMALL = {
    "enforce_eager": True,
    "block_size": BLOCK,
    "kv_cache_memory_bytes": 2**28,
    "gpu_memory_utilization": 0.1,
    "max_model_len": 2048,
    "max_num_seqs": SEQUENCES,
}
BFLOAT16_ROUNDING = 0.08


@pytest.fixture(scope="module", params=[*VISION_KINDS, "llama"])
def engines(request, tiny_folder):
    folder = tiny_folder(request.param)
    served = load_engine(folder, "bfloat16", engine="vllm", vllm_options=SMALL)
    yield served, load_engine(folder, "bfloat16")
    served.close()


async def window(engine, seed, *sizes):
    return tuple([await engine.encode(p, NOW) for p in pictures(seed, *sizes)]) if engine.info.cell_pixels else ()


def needs_images(engine):
    if not engine.info.cell_pixels:
        pytest.skip("a text model has no images")


async def test_logits_agree_with_transformers_over_two_rounds(engines):
    served, local = engines
    windows = [await window(served, seed, (200, 330), (260, 120)) for seed in (1, 2)]
    prefixes = [served.prefix(images, NOW) for images in windows]
    for questions in (QUESTIONS[:3], QUESTIONS[2:]):
        for prefix, images in zip(prefixes, windows, strict=True):
            expected = await local.prefix(images, NOW).ask(questions)
            assert_same_logits(await prefix.ask(questions), expected, BFLOAT16_ROUNDING)


async def test_logits_are_finer_than_bfloat16(engines):
    (logits,) = await engines[0].prefix([], NOW).ask(QUESTIONS[3:])
    assert (logits.view("uint32") & 0xFFFF).any()


async def test_every_question_hits_the_prefix_whatever_its_length(engines):
    served, _ = engines
    needs_images(served)
    unit, cell = MATCH_UNIT if served.info.family == "qwen3_5" else BLOCK, served.info.cell_pixels
    for extra in range(1, unit + 1):
        images = await window(served, 100 + extra, *[(12 * cell, 12 * cell)] * 5, (cell, extra * cell))
        length = len(served.family.chat.opening(len(images))) + sum(len(image.tokens) - 1 for image in images)
        prefix = served.prefix(images, NOW)
        await prefix.ask(QUESTIONS[:3])
        await prefix.ask(QUESTIONS[3:])
        assert len(prefix.cached_tokens) == 4
        assert min(prefix.cached_tokens) >= length // unit * unit, length


async def test_a_reply_starts_as_in_transformers_and_a_box_follows_its_schema(engines):
    served, local = engines
    images = await window(served, 3, (128, 128))
    prompts = [Prompt(images, "Describe.", 1, lead="Yes"), Prompt(images, "Where?", 48, json_schema=BOX_SCHEMA)]
    start, box = await served.generate(prompts, NOW)
    assert [start] == await local.generate(prompts[:1], NOW)
    assert len(json.loads(box)["bbox_2d"]) == 4
    assert box == json.dumps(json.loads(box))


async def test_scoring_passes_waiting_reviews(engines):
    served, _ = engines
    prompts = [Prompt((), f"Describe {n}.", 32) for n in range(6 * SEQUENCES)]
    reviews = [asyncio.create_task(served.generate([prompt], Priority.REVIEW)) for prompt in prompts]
    await asyncio.wait(reviews, return_when=asyncio.FIRST_COMPLETED)
    await served.prefix([], NOW).ask(QUESTIONS[:1])
    unfinished = sum(not review.done() for review in reviews)
    await asyncio.gather(*reviews)
    assert unfinished > SEQUENCES  # In order of arrival, only those running beside it could be left.


async def test_an_image_of_the_wrong_width_never_reaches_vllm(engines):
    served, _ = engines
    needs_images(served)
    (image,) = await window(served, 4, (64, 64))
    with pytest.raises(InputError, match="another model"):
        await served.prefix([Embedding(image.tokens[:, :8], image.rows, image.columns)], NOW).ask(QUESTIONS)
    assert len(await served.prefix([image], NOW).ask(QUESTIONS)) == len(QUESTIONS)


async def test_a_stale_window_is_dropped_before_vllm_sees_it(engines):
    served, _ = engines
    prefix = served.prefix(await window(served, 9, (64, 64)), NOW)
    with holding(ticket := QueueTicket(lapses_s=0)):
        await prefix.ask(QUESTIONS)
    assert ticket.lapse and prefix.cached_tokens == []
