import pytest

from keenwatch.config.model_server import ModelServer
from keenwatch.core.errors import UnavailableError
from keenwatch.core.methods.grounding import BOX_SCHEMA
from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models.engine import Prompt
from keenwatch.stages.building import server_engine
from model_servers import KEY, ScriptedServer
from processes import free_port
from scripted import level_of, picture

NOW = Priority.SCORING


def engine_of(server, **settings):
    return server_engine(ModelServer(**server.settings | settings))


async def shown(engine, *levels):
    return tuple([await engine.encode(picture(level), NOW) for level in levels])


async def margin(engine, level):
    [(yes, no)] = await engine.prefix(await shown(engine, level), NOW).ask([Question("yes or no", ("Yes", "No"))])
    return yes - no


@pytest.mark.parametrize(
    ("ways", "named", "expected"),
    [
        ({}, "it can do all that is needed.", 2),
        ({"thinks_unless": "reasoning_effort", "refuses": ["chat_template_kwargs"]}, "all that is needed", 2),
        ({"thinks_unless": "chat_template_kwargs", "refuses": ["reasoning_effort"]}, "all that is needed", 2),
        ({"refuses": ["reasoning_effort", "chat_template_kwargs"]}, "all that is needed", 2),
        ({"thinks_unless": "never"}, "thinking cannot be switched off", 4),
        ({"refuses": ["logprobs"]}, "no log-probabilities", 4),
        ({"ignores": ["logprobs"]}, "no log-probabilities", 4),
        ({"refuses": ["response_format"]}, "no JSON schema", 2),
        ({"ignores": ["response_format"]}, "no JSON schema", 2),
        ({"box_scale": (1, 1)}, "its boxes are wrong", 2),
    ],
)
async def test_what_a_server_lacks_is_named_and_done_without(caplog, ways, named, expected):
    with ScriptedServer(**ways) as server:
        await (engine := engine_of(server)).announce()
        assert [await margin(engine, level) for level in (2, -2)] == pytest.approx([expected, -expected], abs=0.2)
        (box,) = await engine.generate([Prompt(await shown(engine, 0), "bbox_2d?", 48, json_schema=BOX_SCHEMA)], NOW)
    assert named in caplog.text and "bbox_2d" in box


@pytest.mark.parametrize(("scale", "units"), [((1000, 1000), "thousandths"), ((448, 336), "pixels")])
async def test_the_units_of_its_boxes_are_found_by_trying(scale, units):
    with ScriptedServer(box_scale=scale) as server:
        assert (await engine_of(server).checked()).box_units == units


async def test_a_server_that_takes_fewer_pictures_is_shown_fewer():
    with ScriptedServer(most_pictures=2) as server:
        engine = engine_of(server)
        assert await engine.generate([Prompt(await shown(engine, 0, 1, 2, 3, 4), "?", 9)], NOW) == [
            "A shed is on fire."
        ]
    assert [round(level_of(each)) for each in server.pictures[-2:]] == [1, 3]


@pytest.mark.parametrize(
    ("ways", "message"),
    [
        ({"is_blind": True}, "does not see pictures"),
        *(({"status": s}, f"answered {s}: Not now") for s in (307, 401, 503)),
    ],
)
async def test_a_failure_is_one_line_without_the_key(ways, message):
    with ScriptedServer(**ways) as server, pytest.raises(UnavailableError, match=message) as caught:
        await engine_of(server, api_key=KEY).checked()
    assert KEY not in str(caught.value) and "\n" not in str(caught.value)


async def test_a_server_that_is_absent_or_silent_says_so():
    with ScriptedServer() as server:
        with pytest.raises(UnavailableError, match="cannot be reached"):
            await engine_of(server, url=f"http://127.0.0.1:{free_port()}").checked()
        server.may_answer.clear()
        with pytest.raises(UnavailableError, match="did not answer in time"):
            await engine_of(server, timeout_s=0.1).checked()


async def test_neither_a_proxy_nor_a_key_is_taken_from_the_environment(monkeypatch):
    with ScriptedServer() as server, ScriptedServer() as proxy:
        for name, value in {"OPENAI_API_KEY": KEY, "http_proxy": proxy.settings["url"], "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
        await engine_of(server).checked()
    assert (server.keys, proxy.keys) == ({"Bearer none"}, set())
