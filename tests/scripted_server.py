"""`keenwatch`, with scripted engines that wait a set time: python scripted_server.py TIMING_JSON serve ..."""

import asyncio
import json
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from keenwatch.models.scheduler import SHARED, batch_sizes
from keenwatch.models.turns import turn_on_the_cores
from scripted import ScriptedEngine, scripted_loader


@dataclass(frozen=True)
class Timing:
    glance_s: float = 0
    encode_s: float = 0
    ask_s: float = 0
    generate_s: float = 0
    one_at_a_time: bool = False
    """As a real model does. Otherwise any number of calls wait side by side."""
    width: int = 1
    """Of an embedding's 64 tokens."""
    faults: str = ""
    """A folder. A file there named hang, break, slow or refuse-to-start makes the Reasoner do so."""

    def has(self, fault):
        return bool(self.faults) and Path(self.faults, fault).exists()

    def __call__(self, models, parts, seats):
        if "language" in parts and self.has("refuse-to-start"):
            raise OSError("No space left on device")
        engine = (FaultyEngine if self.faults else WaitingEngine)(self)
        return scripted_loader(engine)


class WaitingEngine(ScriptedEngine):
    def __init__(self, timing):
        super().__init__()
        self.glanced = self.levels = self.encoded = self.questions = self.prompts = deque(maxlen=0)
        self._timing = timing

    async def _after(self, seconds, priority, work, *arguments):
        if self._timing.one_at_a_time:
            await SHARED.run(priority, lambda _: [time.sleep(seconds)], None)
        else:
            await asyncio.sleep(seconds)
            batch_sizes.append(1)
        return await work(*arguments)

    async def glance(self, images, priority):
        await self._after(self._timing.glance_s, priority, super().glance, images, priority)

    async def encode(self, image, priority):
        embedding = await self._after(self._timing.encode_s, priority, super().encode, image, priority)
        return replace(embedding, tokens=np.repeat(embedding.tokens, self._timing.width, axis=1))

    def prefix(self, images, priority):
        return SimpleNamespace(
            ask=partial(self._after, self._timing.ask_s, priority, super().prefix(images, priority).ask)
        )

    async def generate(self, prompts, priority):
        return await self._after(self._timing.generate_s, priority, super().generate, prompts, priority)


class FaultyEngine(WaitingEngine):
    """Its steps take turns on the cores with the other stages', as a recording's do on a CPU."""

    def __init__(self, timing):
        super().__init__(replace(timing, one_at_a_time=True))
        SHARED.turn, self._is_broken = lambda _: turn_on_the_cores(), False

    def prefix(self, images, priority):
        ask = super().prefix(images, priority).ask

        async def ask_with_faults(questions):
            await SHARED.run(priority, self._misbehave, None)
            return await ask(questions)

        return SimpleNamespace(ask=ask_with_faults)

    def _misbehave(self, items):
        self._is_broken |= self._timing.has("break")
        if self._is_broken:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        if self._timing.has("hang"):
            threading.Event().wait()
        if self._timing.has("slow"):
            time.sleep(float(Path(self._timing.faults, "slow").read_text()))
        return items


if __name__ == "__main__":
    import scripted_server  # By name, so that the replicas can find its classes.
    from keenwatch.cli.main import run
    from keenwatch.serving import launch

    launch.running = partial(launch.running, loaders=scripted_server.Timing(**json.loads(sys.argv.pop(1))))
    run()
