"""A stage replica's judgement of itself: whether its work moves, and whether its models still answer."""

import asyncio
import logging
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context
from dataclasses import dataclass, replace

import numpy as np

from keenwatch.core.priorities import Priority
from keenwatch.core.questions import Question
from keenwatch.models.engine import Engine, Part
from keenwatch.models.progress import BORROWING, CALLS
from keenwatch.models.scheduler import SHARED
from keenwatch.serving.plan import Plan
from keenwatch.stages.building import Loader

logger = logging.getLogger(__name__)

_LOOKS_A_LIMIT = 15
_COMPILING_S = 180.0  # A GPU's kernels are compiled on first use, which looks like a hang.
_TRIAL_PICTURE = np.full((64, 64, 3), 128, np.uint8)
_TRIAL_QUESTION = Question("Is water wet?", ("Yes", "No"))


@dataclass(frozen=True)
class Report:
    is_idle: bool
    quiet_s: float
    """Since the last sign of progress."""
    is_broken: bool = False


class Vitals:
    def __init__(self, stuck_s: float) -> None:
        self._stuck_s = stuck_s
        self._engines: dict[Engine, tuple[Part, ...]] = {}
        self._stalled_s = 0.0
        self._is_broken = False
        self._trial: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[None] | None = None

    def loader(self, plan: Plan, *parts: Part) -> Loader:
        """The engines that it loads are tried out whenever a call fails."""
        load = plan.loader(*parts)

        def load_and_keep(name: str) -> Engine:
            self._engines[engine := load.engine(name)] = parts
            return engine

        return replace(load, engine=load_and_keep)

    @asynccontextmanager
    async def answering(self) -> AsyncIterator[None]:
        """Surrounds a call to the stage."""
        with CALLS.working():
            try:
                yield
            except Exception:
                await self._find_the_fault()
                CALLS.advance()
                raise
            CALLS.advance()

    def report(self) -> Report:
        if self._has_broken():
            return Report(is_idle=False, quiet_s=float("inf"), is_broken=True)
        is_idle = not (CALLS.is_busy or SHARED.steps.is_busy)
        advanced_s = SHARED.steps.advanced_s if SHARED.steps.is_busy else CALLS.advanced_s
        return Report(is_idle, time.monotonic() - advanced_s)

    def check(self) -> None:
        """Raises if the replica should be replaced."""
        self._watching = self._watching or asyncio.create_task(self._keep_watching(), context=Context())
        if self._has_broken():
            raise RuntimeError("its model has stopped working")
        if self._stalled_s > (max(self._stuck_s, _COMPILING_S) if _compiles_kernels() else self._stuck_s):
            raise RuntimeError(f"it has made no progress for {self._stalled_s:.0f} s")

    async def _keep_watching(self) -> None:
        """A stall is counted in looks, so that time in which the whole machine was asleep is no part of it."""
        every_s = self._stuck_s / _LOOKS_A_LIMIT
        while True:
            await asyncio.sleep(every_s)
            if SHARED.steps.is_busy:
                stalled_s = SHARED.steps.stalled_s
                if stalled_s > every_s:
                    SHARED.steps.count_the_next_layer()
            else:
                # For the cores or a model, which another one holds.
                if SHARED.has_waiting or BORROWING.under_way >= max(1, CALLS.under_way):
                    CALLS.advance()
                CALLS.advanced_s = max(CALLS.advanced_s, SHARED.steps.advanced_s)
                stalled_s = CALLS.stalled_s
            self._stalled_s = min(stalled_s, self._stalled_s + 2 * every_s)

    def _has_broken(self) -> bool:
        return self._is_broken or any(getattr(engine, "is_dead", False) for engine in self._engines)

    async def _find_the_fault(self) -> None:
        """Returns if it lay in the input. Otherwise the call waits to die with the replica, and so is sent again."""
        if self._trial is None or self._trial.done():
            self._trial = asyncio.create_task(self._try_the_engines(), context=Context())
        await asyncio.shield(self._trial)
        if self._is_broken:
            await asyncio.Event().wait()

    async def _try_the_engines(self) -> None:
        try:
            for engine, parts in self._engines.items():
                if "vision" in parts and engine.info.cell_pixels:
                    await engine.encode(_TRIAL_PICTURE, Priority.INCIDENT)
                if "language" in parts:
                    await engine.prefix([], Priority.INCIDENT).ask([_TRIAL_QUESTION])
        except Exception:
            logger.exception("The model fails on a trial input too, so this replica will be replaced")
            self._is_broken = True


def _compiles_kernels() -> bool:
    uses_cuda = getattr(sys.modules.get("torch.cuda"), "is_initialized", None)  # Another thread may be importing it.
    return "vllm" in sys.modules or bool(uses_cuda and uses_cuda())
