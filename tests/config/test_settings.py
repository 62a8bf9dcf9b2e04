import pytest

from keenwatch.config.loading import NAMES, load_profile
from keenwatch.config.settings import load_settings
from keenwatch.core.errors import InputError, LimitError


def config(tmp_path, text):
    (tmp_path / "k.yaml").write_text(text)
    return tmp_path / "k.yaml"


@pytest.mark.parametrize("name", NAMES)
def test_each_profile_loads(name):
    assert load_profile(name).name == name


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
    assert (gate.context, gate.sensitivity, gate.rules) == ("A depot", 1, {"a": "x", "b": "y"})
    assert settings.camera("door").rules == {"a": "x"}


def test_a_profile_file_extends_another(tmp_path):
    profile = load_profile(str(config(tmp_path, "extends: gpu\npropositions: {q2: {question: Odd}}")))
    assert (profile.propositions["q2"].question, profile.window.frames) == ("Odd", 4)


@pytest.mark.parametrize(
    ("text", "kind", "cause"),
    [
        ("sensitivty: 1", InputError, "sensitivty: there is no such setting"),
        ("- a", InputError, "expected settings"),
        ("a: [", InputError, "not YAML"),
        ("profile: tpu", InputError, "tpu is not a file, nor one of cpu"),
        ("rules: {score: x}", InputError, "already a column"),
        ("profile: cpu\nrules: {fire: x}", InputError, "the rule fire has the name of"),
        (f"rules: {{a: {'x' * 301}}}", LimitError, "at most 300"),
        ("ignore: [{x1: 0, y1: 0, x2: 640, y2: 360}]", InputError, "fractions of the picture"),
        ("tuning: {prompts: {rule: '{oops}'}}", InputError, "oops"),
        ("tuning: {roles: {change: q9}}", InputError, "no proposition named q9"),
        ("calibration: missing.json", InputError, "missing.json"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, kind, cause):
    with pytest.raises(kind, match=cause):
        load_settings(config(tmp_path, text)).resolved_profile()
