import re
from pathlib import Path

import pytest

from keenwatch.config.loading import NAMES, load_profile
from keenwatch.config.rules import Rule
from keenwatch.config.settings import load_settings
from keenwatch.core.errors import InputError, LimitError


def config(tmp_path, text):
    (tmp_path / "k.yaml").write_text(text)
    return tmp_path / "k.yaml"


@pytest.mark.parametrize("name", NAMES)
def test_each_profile_loads(name):
    assert load_profile(name).name == name


def test_the_config_file_of_the_first_alert_page_loads(tmp_path):
    page = (Path(__file__).parents[2] / "docs/first-alert.md").read_text()
    whole, under_the_camera = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    settings = load_settings(config(tmp_path, whole.replace("notify:", f"{under_the_camera}notify:")))
    assert settings.cameras["garden"].rules == {"intruder": Rule(object="person", zone="yard", during="22:00-06:00")}
    assert settings.resolved_profile().name == "cpu" and [*settings.notify] == ["phone"]


def test_options_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("KEENWATCH_PORT", "2")
    monkeypatch.setenv("KEENWATCH_SENSITIVITY", "2")
    monkeypatch.setenv("KEENWATCH_TUNING__CAPTIONS__EVERY_S", "8")
    path = config(tmp_path, "profile: cpu\nport: 1\nhttp_port: 1\nsensitivity: 1\ntuning: {captions: {frames: 2}}")
    settings = load_settings(path, port=3, model=None)
    assert (settings.port, settings.sensitivity, settings.http_port) == (3, 2, 1)
    captions = settings.resolved_profile().captions
    assert (captions.every_s, captions.frames) == (8, 2)


def test_a_camera_adds_to_the_general_settings(tmp_path):
    text = "context: A depot\nrules: {a: x}\ncameras: {gate: {sensitivity: 1, rules: {b: y}}}"
    settings = load_settings(config(tmp_path, text))
    gate = settings.camera("gate")
    assert (gate.context, gate.sensitivity, gate.rules) == ("A depot", 1, {"a": Rule(text="x"), "b": Rule(text="y")})
    assert settings.camera("door").rules == {"a": Rule(text="x")}


def test_a_profile_file_extends_another(tmp_path):
    profile = load_profile(str(config(tmp_path, "extends: gpu\npropositions: {q2: {question: Odd}}")))
    assert (profile.propositions["q2"].question, profile.window.frames) == ("Odd", 4)


@pytest.mark.parametrize(
    ("text", "kind", "cause"),
    [
        ("sensitivty: 1", InputError, "sensitivty: there is no such setting"),
        ("- a", InputError, "expected settings"),
        ("a: [", InputError, "not YAML"),
        ("rules:\n\ta: x", InputError, "line 2: not YAML: use spaces, not tabs"),
        ("port: 1\ncontext:\N{NO-BREAK SPACE}a\nhttp_port: 2", InputError, "no-break space"),
        ("cameras: {gate: {context: }}", InputError, "cameras.gate.context: it has no value"),
        ("context: 12", InputError, "context: expected text; put quotes around it"),
        ("profile: tpu", InputError, "tpu is not a file, nor one of cpu"),
        ("rules: {2 cats: x}", InputError, "starts with a letter"),
        ("rules: {a: {zone: yard}}", InputError, "needs words, an object, or both"),
        ("rules: {a: {object: cat, zone: yard}}", InputError, "names the zone yard"),
        ("rules: {a: {text: x, at_least: 2}}", InputError, "needs `object`"),
        ("rules: {a: {text: x, during: nights}}", InputError, "rules.a.during: expected days, hours or both"),
        ("zones: {a: [[0, 0], [0.5, 0.5], [1, 1]]}", InputError, "one line"),
        ("zones: {a: [[0, 0], [640, 0], [0, 1]]}", InputError, "can be at most 1"),
        ("timezone: Mars/Olympus", InputError, "such as Europe/London"),
        (f"rules: {{a: {'x' * 301}}}", LimitError, "at most 300"),
        ("ignore: [{x1: 0, y1: 0, x2: 640, y2: 360}]", InputError, "must lie inside the picture"),
        ("tuning: {prompts: {rule: '{oops}'}}", InputError, "oops"),
        ("tuning: {roles: {change: q9}}", InputError, "no proposition named q9"),
        ("calibration: missing.json", InputError, "missing.json"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, kind, cause):
    with pytest.raises(kind, match=cause):
        load_settings(config(tmp_path, text)).resolved_profile()


def camera_with(tmp_path, password):
    return config(tmp_path, f"cameras:\n  gate:\n    url: rtsp://127.0.0.1:9/a\n    password: {password}\n")


@pytest.mark.parametrize(
    "written",
    ["!Hunter2", "*Hunter2", "@Hunter2", "%Hunter2", "!a!Hunter2", "&Hunter2",
     "#Hunter2", "{Hunter2}", "[Hunter2", "|Hunter2", "'Hunter2", '"\\Hunter2"', "Hunter2: a", "Hunter2\x07"],
)  # fmt: skip
def test_a_password_that_needs_quotes_is_told_so_and_never_printed(tmp_path, written):
    with pytest.raises(InputError, match="quotes") as caught:
        load_settings(camera_with(tmp_path, written))
    assert "unter2" not in str(caught.value).replace(str(tmp_path), "")


def test_a_password_that_runs_into_its_name_is_not_printed(tmp_path):
    with pytest.raises(InputError, match=r"cameras.gate.password: put a space after the colon$"):
        load_settings(config(tmp_path, "cameras: {gate: {password:Hunter2}}"))


@pytest.mark.parametrize("password", ["123456", "012345", "1_000", "12:34", "1.50", "no", "2024-13-01", "0x1F", "="])
def test_a_password_that_looks_like_a_number_is_taken_as_written(tmp_path, monkeypatch, password):
    assert load_settings(camera_with(tmp_path, password)).cameras["gate"].password.get_secret_value() == password
    monkeypatch.setenv("KEENWATCH_CAMERAS__GATE__PASSWORD", password)
    assert load_settings(camera_with(tmp_path, "old")).cameras["gate"].password.get_secret_value() == password


def test_names_and_dates_are_taken_as_written(tmp_path):
    settings = load_settings(config(tmp_path, "context: 2024-13-01\ncameras: {007: {}, on: {context: 2024-01-01}}"))
    assert (settings.context, [*settings.cameras]) == ("2024-13-01", ["007", "on"])
    assert settings.camera("on").context == "2024-01-01"


@pytest.mark.parametrize("text", ["cameras: {a: {}}\nport: 1\ncameras: {b: {}}", "rules: {a: x,\n  b: y,\n  'a': z}"])
def test_a_name_given_twice_is_refused_with_both_lines(tmp_path, text):
    with pytest.raises(InputError, match=r"line 3: this name is given twice.* line 1"):
        load_settings(config(tmp_path, text))


def test_a_merged_anchor_may_be_overridden(tmp_path):
    text = "cameras:\n  a: &usual {context: Depot, sensitivity: 1}\n  b: {<<: *usual, sensitivity: 2}"
    camera = load_settings(config(tmp_path, text)).camera("b")
    assert (camera.context, camera.sensitivity) == ("Depot", 2)


@pytest.mark.parametrize(("name", "variable"), [("FrontDoor", "FRONTDOOR"), ("Front-door", "FRONT_DOOR")])
def test_a_variable_reaches_a_name_with_capitals_or_hyphens(tmp_path, monkeypatch, name, variable):
    monkeypatch.setenv(f"KEENWATCH_CAMERAS__{variable}__PASSWORD", "pw")
    monkeypatch.setenv(f"KEENWATCH_WEBHOOKS__{variable}__SECRET", "A" * 32)
    text = "cameras: {N: {url: 'rtsp://127.0.0.1:9/a', username: u}}\nwebhooks: {N: {url: 'http://127.0.0.1:9/'}}"
    settings = load_settings(config(tmp_path, text.replace("N", name)))
    assert settings.camera_urls() == {name: "rtsp://u:pw@127.0.0.1:9/a"}
    assert [*settings.cameras] == [*settings.webhooks] == [name]


def test_a_variable_that_fits_two_names_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("KEENWATCH_CAMERAS__GATE__PASSWORD", "pw")
    with pytest.raises(InputError, match="cannot tell Gate from GATE"):
        load_settings(config(tmp_path, "cameras: {Gate: {}, GATE: {}}"))


def test_a_tilde_is_the_users_home_in_every_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "p.yaml").write_text("extends: cpu")
    paths = "data: ~/a\nevidence: ~/a\nserver_ca: ~/a\nmodel: ~/a\ntls: {certificate: ~/a, key: ~/a}\n"
    camera = "cameras: {b: {password: ~/a}}"
    config(tmp_path, paths + "profile: ~/p.yaml\ntuning: {glance: {model: ~/a}, action: {model: ~/a}}\n" + camera)
    settings = load_settings(Path("~/k.yaml"))
    found = [settings.data, settings.evidence_url, settings.server_ca, settings.tls.key, settings.tls.certificate]
    found += [*settings.resolved_profile().model_names, load_settings(calibration="~/a").calibration]
    assert set(map(str, found)) == {f"{tmp_path}/a"}
    assert settings.cameras["b"].password.get_secret_value() == "~/a"


def test_words_pasted_from_a_web_page_have_plain_spaces():
    assert load_settings(rules={"gate": "an\N{NO-BREAK SPACE}open gate"}).rules["gate"].text == "an open gate"


def test_a_reviewers_key_may_come_from_a_variable_and_is_never_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("KEENWATCH_REVIEWER__API_KEY", "secret-key")
    profile = load_settings(config(tmp_path, "reviewer: {url: 'http://127.0.0.1:1/', model: m}")).resolved_profile()
    reviewer = profile.models.reviewer
    assert (reviewer.url, reviewer.api_key.get_secret_value()) == ("http://127.0.0.1:1/v1", "secret-key")
    assert "secret-key" not in repr(profile) + profile.model_dump_json()
