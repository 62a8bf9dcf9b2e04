import json
import runpy
import subprocess
import sys
from dataclasses import astuple
from pathlib import Path

import pytest
import torch
import transformers

import tiny_models
from keenwatch.models.sizes import ModelSize

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(BENCHMARKS), *sys.path])
    return runpy.run_path(str(BENCHMARKS / "gpu_models.py")) | runpy.run_path(str(BENCHMARKS / "gpu_workload.py"))


def test_the_tiny_run_passes_its_checks_and_gives_the_baselines_margins_with_only_a_bare_machines_packages():
    absent = ["av", "ray", "pydantic", "grpc", "llguidance", "cachetools", "openai", "pytest", "fla"]
    program = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent})); sys.path.insert(0, '.');"
        "runpy.run_path('gpu.py', run_name='__main__')"
    )
    command = [sys.executable, "-c", program, "--tiny", "--cameras", "2", "--windows", "2"]
    done = subprocess.run(command, cwd=BENCHMARKS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert len(report["checks"]) == 12 and "cannot be loaded" in report["fast_kernels"]
    for profile in ("paper", "gpu"):
        assert set(report[profile]) == {"baseline", "transformers", "transformers, no fast kernels"}
        assert report[profile]["transformers"]["largest_margin_gap"] < 0.08


def test_the_full_shape_has_the_released_models_parameter_count(gpu):
    config = gpu["full_config"](tiny_models.build_tokenizer("qwen3_5"))
    with torch.device("meta"):
        model = transformers.AutoModelForImageTextToText.from_config(config)
    assert model.num_parameters() == 9_409_813_744
    assert astuple(ModelSize.of(model)) == pytest.approx((0.46e9, 6.92e9, 2.03e9), rel=0.01)


def test_specialists_are_asked_at_the_papers_rate(gpu):
    windows = [window for camera in gpu["PROFILES"]["paper"].cameras(20, 50, side=2) for window in camera]
    assert sum(len(window.rounds) - 1 for window in windows) == pytest.approx(565, abs=1)
