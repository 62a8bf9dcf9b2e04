import json
import runpy
import sys
from pathlib import Path

import pytest
import torch
import transformers

import tiny_models

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(BENCHMARKS), *sys.path])
    return runpy.run_path(str(BENCHMARKS / "gpu.py"))


def test_the_tiny_run_gives_the_baselines_margins(gpu, capsys):
    gpu["main"](["--tiny", "--cameras", "2", "--windows", "2"])
    report = json.loads(capsys.readouterr().out)
    for profile in ("paper", "gpu"):
        assert set(report[profile]) == {"baseline", "transformers"}
        assert report[profile]["transformers"]["largest_margin_gap"] < 0.08


def test_the_full_shape_has_the_released_models_parameter_count(gpu):
    config = gpu["full_config"](tiny_models.build_tokenizer("qwen3_5"))
    with torch.device("meta"):
        model = transformers.AutoModelForImageTextToText.from_config(config)
    assert model.num_parameters() == 9_409_813_744


def test_specialists_are_asked_at_the_papers_rate(gpu):
    windows = [window for camera in gpu["PROFILES"]["paper"].cameras(20, 50, side=2) for window in camera]
    assert sum(len(window.rounds) - 1 for window in windows) == pytest.approx(565, abs=1)
