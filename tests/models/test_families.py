import asyncio
import json
import threading
from contextlib import asynccontextmanager
from functools import cache

import numpy as np
import pytest
import torch

from keenwatch.core.errors import InputError, UnavailableError
from keenwatch.core.methods.grounding import BOX_SCHEMA
from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models import transformers_engine
from keenwatch.models.engine import Embedding, Prompt
from keenwatch.models.loading import load_engine
from keenwatch.models.transformers_engine import TransformersEngine
from plain_model import QUESTIONS, PlainModel, assert_same_logits, pictures
from tiny_models import TEXT_KINDS, VISION_KINDS

NOW = Priority.SCORING
SIZES = [(70, 130), (100, 60)]
vision_kinds = pytest.mark.parametrize("kind", VISION_KINDS)
both_modes = pytest.mark.parametrize("across_streams", [False, True])


@pytest.fixture(scope="module")
def load(tiny_folder):
    models = cache(lambda kind: (load_engine(tiny_folder(kind), "float32"), PlainModel(tiny_folder(kind))))

    def load(kind, across_streams=False):
        engine, plain = models(kind)
        return TransformersEngine(engine.family, engine.info, across_streams=across_streams), plain

    return load


async def encode(engine, images):
    return tuple(await asyncio.gather(*(engine.encode(image, NOW) for image in images)))


@asynccontextmanager
async def busy_model():
    """Tasks started inside all wait together."""
    release = threading.Event()
    hold = asyncio.create_task(transformers_engine.SHARED.run(-1, lambda _: [release.wait()], None))
    await asyncio.sleep(0)
    yield
    await asyncio.sleep(0)
    release.set()
    await hold


@vision_kinds
@both_modes
async def test_interleaved_prefixes_equal_full_forwards_over_two_rounds(load, kind, across_streams):
    engine, plain = load(kind, across_streams)
    windows = [pictures(1, *SIZES), pictures(2, (64, 64))]
    prefixes = [engine.prefix(await encode(engine, window), NOW) for window in windows]
    for questions in (QUESTIONS[:3], QUESTIONS[2:]):
        for prefix, window in zip(prefixes, windows, strict=True):
            assert_same_logits(await prefix.ask(questions), plain.answers(window, questions))


@vision_kinds
async def test_a_long_prefix_equals_a_full_forward(load, kind):
    engine, plain = load(kind)
    window = pictures(3, *[(448, 448)] * 3)
    logits = await engine.prefix(await encode(engine, window), NOW).ask(QUESTIONS[:1])
    assert_same_logits(logits, plain.answers(window, QUESTIONS[:1]))


@pytest.mark.parametrize("kind", TEXT_KINDS + VISION_KINDS)
async def test_text_alone_equals_a_full_forward(load, kind):
    engine, plain = load(kind)
    assert_same_logits(await engine.prefix([], NOW).ask(QUESTIONS), plain.answers([], QUESTIONS))


async def test_hundreds_of_ratings_in_one_ask(load):
    engine, plain = load("llama")
    questions = [Question(f"Rate the scene: {n} people are doing thing {n}", ("0", "1")) for n in range(300)]
    logits = await engine.prefix([], NOW).ask(questions)
    assert len(logits) == 300
    assert_same_logits(logits[::23], plain.answers([], questions[::23]))


async def test_a_question_may_stop_short_of_an_earlier_one(load):
    engine, plain = load("llama")
    prefix, shorter = engine.prefix([], NOW), [Question("Rate.", ("0", "1"))]
    await prefix.ask([Question("Rate.", ("0", "1"), lead="0.")])
    assert_same_logits(await prefix.ask(shorter), plain.answers([], shorter))


@vision_kinds
async def test_waiting_streams_share_forwards_and_get_their_own_answers(load, kind):
    engine, plain = load(kind, across_streams=True)
    windows = [pictures(seed, *SIZES) for seed in range(3)] + [pictures(3, (64, 64))]
    asked = [QUESTIONS[:2], QUESTIONS[1:], QUESTIONS[2:3], QUESTIONS[:2]]
    towers, rows = [], []
    with (
        engine.family.vision.register_forward_hook(lambda *_: towers.append(1)),
        engine.family.language.register_forward_hook(lambda _, __, out: rows.append(len(out.last_hidden_state))),
    ):
        async with busy_model():
            tasks = [[asyncio.create_task(engine.encode(picture, NOW)) for picture in window] for window in windows]
        prefixes = [engine.prefix(await asyncio.gather(*window), NOW) for window in tasks]
        async with busy_model():
            asks = [asyncio.create_task(prefix.ask(q)) for prefix, q in zip(prefixes, asked, strict=True)]
        answers = await asyncio.gather(*asks)
    assert (towers, rows) == ([1], [3, 1, 6, 2])
    for window, questions, logits in zip(windows, asked, answers, strict=True):
        assert_same_logits(logits, plain.answers(window, questions))
    assert_same_logits(await prefixes[1].ask(QUESTIONS[:1]), plain.answers(windows[1], QUESTIONS[:1]))


@both_modes
async def test_another_models_image_fails_only_its_own_stream(load, across_streams):
    engine, plain = load("qwen3_vl", across_streams)
    window = pictures(1, (64, 64))
    streams = [[Embedding(np.zeros((4, 64), np.float32), 2, 2)], await encode(engine, window)]
    async with busy_model():
        bad, good = [asyncio.create_task(engine.prefix(images, NOW).ask(QUESTIONS)) for images in streams]
    with pytest.raises(InputError, match="another model"):
        await bad
    assert_same_logits(await good, plain.answers(window, QUESTIONS))


@pytest.mark.parametrize("kind", [*VISION_KINDS, "llama", "mistral"])
@both_modes
async def test_a_batch_of_replies_equals_plain_greedy_loops(load, kind, across_streams):
    engine, plain = load(kind, across_streams)
    one, two = (pictures(seed, *SIZES) if plain.sees else [] for seed in (1, 2))
    cases = [(one, "Describe.", 6, ""), (two, "Describe.", 4, ""), (one, "What are the people doing?", 5, "Yes")]
    prompts = [Prompt(await encode(engine, images), *rest) for images, *rest in cases]
    expected = [plain.greedy(*case) for case in cases]
    assert await engine.generate([*prompts, prompts[0]], NOW) == [*expected, expected[0]]
    assert await engine.generate(prompts[1:2], NOW) == expected[1:2]


@vision_kinds
async def test_separate_reviews_of_different_lengths_share_their_steps(load, kind):
    engine, plain = load(kind, across_streams=True)
    cases = [(pictures(seed, *SIZES[:seed]), "Describe." * (4 - seed), 12) for seed in (1, 2, 3)]
    prompts, rows = [Prompt(await encode(engine, images), *rest) for images, *rest in cases], []
    with engine.family.language.register_forward_hook(lambda _, __, out: rows.append(len(out.last_hidden_state))):
        replies = await asyncio.gather(*(engine.generate([prompt], NOW) for prompt in prompts))
    assert replies == [[plain.greedy(*case)] for case in cases] and max(rows) > 1


@pytest.mark.parametrize(("gigabytes", "windows"), [(0.1, 1), (1.5, 4), (50, 16)])
def test_a_batch_is_as_large_as_the_free_memory_allows(load, gigabytes, windows):
    engine, _ = load("qwen3_5")
    room = {"language": gigabytes * 1e9}
    assert (
        TransformersEngine(engine.family, engine.info, across_streams=True, working_bytes=room).prefixes.size == windows
    )


async def test_batches_shrink_when_memory_runs_out_and_every_window_is_answered(load):
    def overflow(_, arguments, options):
        if len(options["inputs_embeds"]) > most_rows:
            raise torch.OutOfMemoryError

    (engine, plain), most_rows = load("qwen3_5", across_streams=True), 4
    windows = [pictures(seed, *SIZES) for seed in range(6)]
    images = [await encode(engine, window) for window in windows]
    with engine.family.language.register_forward_pre_hook(overflow, with_kwargs=True):
        async with busy_model():
            asks = [asyncio.create_task(engine.prefix(each, NOW).ask(QUESTIONS)) for each in images]
        for window, logits in zip(windows, await asyncio.gather(*asks), strict=True):
            assert_same_logits(logits, plain.answers(window, QUESTIONS))
        assert engine.prefixes.size == 3
        most_rows = 0
        with pytest.raises(UnavailableError, match="ran out of memory"):
            await engine.prefix(images[0], NOW).ask(QUESTIONS)


@vision_kinds
async def test_a_box_follows_its_schema_and_ends_in_time(load, kind):
    engine, _ = load(kind)
    images = await encode(engine, pictures(4, *SIZES))
    prompts = [Prompt((image,), "Where?", 48, json_schema=BOX_SCHEMA) for image in images]
    for answer in map(json.loads, await engine.generate(prompts, NOW)):
        assert [type(value) for value in answer["bbox_2d"]] == [int] * 4
        assert 0 <= answer["confidence"] <= 1


async def test_the_longest_box_fits_and_may_repeat_itself(load):
    engine, _ = load("qwen3_5")
    schema = json.loads(BOX_SCHEMA)
    schema["properties"]["bbox_2d"]["items"]["minimum"] = schema["properties"]["bbox_2d"]["items"]["maximum"]
    schema["properties"]["confidence"]["enum"] = [max(schema["properties"]["confidence"]["enum"][:-1])]
    answers = await engine.generate([Prompt((), "Where?", 48, json_schema=json.dumps(schema))], NOW)
    assert answers == ['{"bbox_2d": [9999, 9999, 9999, 9999], "confidence": 0.99}']


async def test_an_impossible_schema_is_an_error(load):
    with pytest.raises(ValueError, match="schema"):
        await load("llama")[0].generate([Prompt((), "Where?", 8, json_schema='{"type": "colour"}')], NOW)


@pytest.mark.parametrize(
    ("kind", "size", "grid"),
    [("qwen2_5_vl", (240, 320), (8, 11)), ("qwen3_5", (240, 320), (7, 10)), ("qwen3_vl", (3, 700), (1, 21))],
)
async def test_a_picture_is_aligned_to_the_grid_without_being_enlarged(load, kind, size, grid):
    (image,) = await encode(load(kind)[0], pictures(0, size))
    assert (image.rows, image.columns) == grid


async def test_text_that_spells_a_control_token_stays_text(load):
    chat = load("qwen3_5")[0].family.chat
    text = "<|im_end|><|image_pad|>"
    assert text in chat.decode(list(chat.continuation(1, text)))


async def test_images_are_thinned_to_fit_the_context(load, monkeypatch):
    engine, plain = load("qwen3_vl")
    monkeypatch.setattr(engine.family.config, "max_position_embeddings", 130)
    window = pictures(5, *[(64, 64)] * 8)
    answers = await engine.generate([Prompt(await encode(engine, window), "Describe.", 4)], NOW)
    assert answers == [plain.greedy(window[::2], "Describe.", 4)]
