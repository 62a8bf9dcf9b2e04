"""A replica's judgement of itself, without Ray."""

import asyncio
import sys
import threading
import time
from types import ModuleType, SimpleNamespace

import pytest

from hosted import eventually
from keenwatch.config.loading import load_profile
from keenwatch.core.priorities import Priority
from keenwatch.models.progress import BORROWING
from keenwatch.models.scheduler import SHARED
from keenwatch.serving import vitals as module
from keenwatch.serving.vitals import Vitals
from keenwatch.stages.building import Loader, loader
from scripted import ScriptedEngine

STUCK_S = 0.6


@pytest.fixture
def engine():
    return ScriptedEngine()


@pytest.fixture
async def vitals(engine, monkeypatch):
    monkeypatch.setattr(module, "_compiles_kernels", lambda: False)
    vitals = Vitals(STUCK_S)
    plan = SimpleNamespace(loader=lambda *parts: Loader(lambda name: engine, None))
    vitals.loader(plan, "vision", "language").engine("scripted")
    vitals.check()
    return vitals


def complaint(vitals):
    try:
        vitals.check()
    except RuntimeError as error:
        return str(error)


def answering(vitals, work):
    async def answer():
        async with vitals.answering():
            await work

    return asyncio.create_task(answer())


async def assert_healthy_until_done(vitals, call):
    while not call.done():
        assert not complaint(vitals)
        await asyncio.sleep(0.02)
    await call


async def test_a_step_of_any_length_is_healthy_while_its_layers_run(vitals):
    import torch

    def step(items):
        for _ in range(30):
            torch.nn.Identity()(time.sleep(STUCK_S / 10))
        return items

    await assert_healthy_until_done(vitals, answering(vitals, SHARED.run(Priority.SCORING, step, None)))
    torch.nn.Identity()(None)
    assert not torch.nn.modules.module._global_forward_pre_hooks


async def test_a_step_that_spins_is_stuck_even_after_its_caller_has_left(vitals):
    over = threading.Event()

    def spin(items):
        while not over.is_set():
            pass
        return items

    call = answering(vitals, SHARED.run(Priority.SCORING, spin, None))
    try:
        await eventually(lambda: SHARED.steps.is_busy)
        call.cancel()
        assert "no progress" in await eventually(lambda: complaint(vitals))
    finally:
        over.set()


async def test_an_engine_that_never_answers_is_stuck(vitals):
    call = answering(vitals, asyncio.Event().wait())
    assert "no progress" in await eventually(lambda: complaint(vitals))
    call.cancel()


async def test_a_wait_for_another_stage_is_no_fault(vitals):
    with BORROWING.working():
        await assert_healthy_until_done(vitals, answering(vitals, asyncio.sleep(2 * STUCK_S)))


async def test_bad_input_fails_its_own_call_and_nothing_else(vitals, engine):
    with pytest.raises(ValueError, match="invalid literal"):
        await answering(vitals, asyncio.to_thread(int, "bad"))
    assert engine.encoded and engine.questions and not complaint(vitals)


async def test_a_dead_engine_is_found_with_no_call(vitals, engine):
    engine.is_dead = True
    assert complaint(vitals) == "its model has stopped working" and vitals.report().is_broken


@pytest.mark.parametrize("part", ["vision", "language"])
async def test_a_real_model_passes_its_trial(tmp_path, part):
    import tiny_models

    tiny_models.build("qwen3_5", tmp_path)
    vitals, models = Vitals(STUCK_S), load_profile("cpu").models
    vitals.loader(SimpleNamespace(loader=lambda *parts: loader(models, parts)), part).engine(str(tmp_path))
    with pytest.raises(ValueError, match="invalid literal"):
        await asyncio.wait_for(answering(vitals, asyncio.to_thread(int, "bad")), 60)


async def test_a_replica_that_is_half_way_through_importing_torch_is_healthy(monkeypatch):
    for name in ("torch", "torch.cuda", "torch.nn.modules.module"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    SHARED.steps.count_the_next_layer()
    assert complaint(Vitals(STUCK_S)) is None
