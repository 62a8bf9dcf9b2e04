from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from hosted import hosted, refusal
from keenwatch.config.loading import load_profile
from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.calibration import Scale
from keenwatch.core.methods.routing import Condition
from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models.engine import Embedding
from keenwatch.models.memory import explain_exhaustion
from keenwatch.stages.arrow import from_bytes, to_bytes
from keenwatch.stages.building import local_stages
from keenwatch.stages.embeddings import Embeddings
from keenwatch.stages.encoder import Encoder
from keenwatch.stages.messages import Ask, LocateRequest, RateRequest, ScoreRequest, Shot, ShowRequest
from keenwatch.stages.parcel import parcels
from keenwatch.stages.reasoner import Reasoner, raw_margins
from keenwatch.video.pictures import decoded, from_jpeg, to_jpeg
from scripted import ScriptedEngine, level_of, picture, scripted_loader, service, video, watch


def reasoner(engine, capacity_bytes=2**20):
    return Reasoner(engine, Embeddings(Encoder(engine), capacity_bytes))


def test_messages_survive_arrow():
    image = Embedding(np.arange(6, dtype=np.uint16).reshape(2, 3), 1, 2)
    (back,) = from_bytes(to_bytes([image], Embedding), Embedding)
    np.testing.assert_array_equal(back.tokens, image.tokens, strict=True)
    ask = Ask("p3", (Question("é?", ("A", "B")),), (Condition("q2", ">", 0),), Scale(0.5, 2))
    jpeg = to_jpeg(picture(1))
    pictures = [picture(0), decoded(Image.fromarray(from_jpeg(jpeg)), jpeg)]
    sent = ScoreRequest(parcels(pictures), (ask,), Priority.REVIEW)
    (back,) = from_bytes(to_bytes([sent], ScoreRequest), ScoreRequest)
    assert (back.asks, back.priority, len(back.pictures[1].data)) == ((ask,), Priority.REVIEW, len(jpeg))
    np.testing.assert_array_equal([parcel.opened() for parcel in back.pictures], pictures)
    for kind, values in [
        (Box | None, [None, Box(1, 0, 0, 1, 1, 0.5)]),
        (dict[str, float], [{"q2": 1.5}, {}]),
        (str, []),
    ]:
        assert from_bytes(to_bytes(values, kind), kind) == values


@pytest.mark.parametrize(
    ("margins", "asked"),
    [
        ({"q2": 0}, ["q2"]),
        ({"q2": 2, "q3": -0.1}, ["q2", "q3"]),
        ({"q2": 0.9, "q3": 0, "p3": -1}, ["q2", "q3", "p3"]),
        ({"q2": 1, "q3": 0, "p3": 0.1}, ["q2", "q3", "p3"]),
        ({"q2": 1, "q3": 0, "p3": 0, "p4": 3}, ["q2", "q3", "p3", "p4"]),
    ],
)
async def test_routing_is_the_papers(margins, asked):
    propositions = load_profile("paper-parsee").propositions
    asks = tuple(Ask(name, (Question(name, ("A", "B")),), p.when, Scale()) for name, p in propositions.items())
    request = ScoreRequest(parcels([picture(0)]), asks, Priority.SCORING)
    (raw,) = await reasoner(ScriptedEngine(margins.get)).score([request])
    assert list(raw) == asked


@pytest.mark.parametrize(("capacity_bytes", "encoded"), [(2**20, [0, 1, 2]), (256, [0, 1, 0, 2]), (1, [0, 1, 0, 1, 2])])
async def test_a_picture_is_encoded_once_for_as_long_as_there_is_room_to_keep_it(capacity_bytes, encoded):
    stage = reasoner(engine := ScriptedEngine(), capacity_bytes)
    for levels in ([0, 0, 1], [0, 1, 2]):
        raw = await raw_margins(stage, map(picture, levels), {"q": (Question("?", ("A", "B")),)})
        assert raw == {"q": levels[-1]}
    assert [*map(level_of, engine.encoded)] == encoded


async def test_a_rating_is_the_expected_value_of_the_scale():
    # Equal logits: 1.0 has half the weight, and 0.0 to 0.9 share the rest.
    assert await reasoner(ScriptedEngine()).rate([RateRequest("x", Priority.SCORING)]) == pytest.approx([0.725])


@pytest.mark.parametrize(("units", "right"), [("pixels", 0.5), ("thousandths", 0.032)])
async def test_a_grounding_model_is_given_the_tags_and_its_box_is_converted(units, right):
    engine = ScriptedEngine(reply=lambda _: '{"bbox_2d": [0, 0, 32, 32], "confidence": 0.8}', box_units=units)
    localizer = local_stages(load_profile("gpu"), scripted_loader(engine)).localizer
    assert await localizer.locate([LocateRequest(Shot(4, picture(0)), ("a {fire}",))]) == [
        Box(4, 0, 0, right, right, 0.8)
    ]
    assert "a {fire}" in engine.prompts[0].text
    assert "bbox_2d" in engine.prompts[0].json_schema


async def test_a_small_model_takes_tags_from_the_vocabulary():
    engine = ScriptedEngine(lambda text: 6 * ("fire" in text or "burning" in text))
    describer = local_stages(
        load_profile("cpu", {"models": {"scoring": "other"}, "glance": None}), scripted_loader(engine)
    ).describer
    calm, faint = Shot(0, picture(0)), Shot(0, picture(-5))
    requests = [ShowRequest((calm,)), ShowRequest((faint,)), ShowRequest((faint,), alarmed=True)]
    assert await describer.tag(requests) == [("fire or smoke",), (), ("fire or smoke",)]


async def test_a_description_loses_its_unfinished_sentence():
    replies = iter(["A man falls.\nHe lies on the", "A man who"])
    describer = local_stages(
        load_profile("cpu", {"glance": None}),
        scripted_loader(ScriptedEngine(reply=lambda _: next(replies), box_units="pixels")),
    ).describer
    assert await describer.describe([ShowRequest((Shot(0, picture(0)),))] * 2) == ["A man falls.", "A man who…"]


async def test_only_the_reasoner_asks_for_embeddings():
    host = service(engine := ScriptedEngine())
    host.stages = replace(host.stages, encoder=SimpleNamespace(match=host.stages.encoder.match))
    (incident,) = (await watch(host, [-3, 3, -3, -3, -3])).incidents
    assert incident.description and engine.encoded


async def test_a_gpu_that_is_out_of_memory_is_the_servers_trouble(tmp_path):
    async def encode(*_):
        with explain_exhaustion():
            raise torch.OutOfMemoryError

    engine = ScriptedEngine()
    engine.encode = encode
    async with hosted(tmp_path, engine) as host:
        code, message = await refusal(host.client.analyze(video(tmp_path / "v.mp4", [3])))
    assert code == "UNAVAILABLE" and "ran out of memory" in message
