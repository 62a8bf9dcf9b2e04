"""A camera's memory of its scenes, such as day and night, and of how much each ordinarily resembles each kind of event.

It learns from alarming windows too, since a scene may resemble an event from its first frame. An event does not
become ordinary that way, because a level follows what is typical, and counts only once its scene has lasted.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.marks import Arrays

Vector = NDArray[np.float32]

SAME_SCENE = 0.87
"""The cosine of two embeddings. Different cameras reach it in about one pair of 400."""
_LONGEST_STEP = 1.0  # A margin far from the usual one pulls no harder than one this far off.
_SCENE_SPAN_S = 200.0


@dataclass(frozen=True)
class MemoryLimits:
    scenes: int = 16
    """The most that are kept. 0 turns the memory off."""
    after_s: float = 20.0
    """A scene begins to count once it has been seen for this long, and counts in full after twice as long."""
    span_s: float = 1800.0
    """A level is what is typical of about this much of its scene's time."""
    headroom: float = 1.1
    """How far under the alarm level a scene's usual margin is put, in spreads."""


@dataclass(frozen=True, eq=False)
class _Scene:
    embedding: Vector
    levels: Vector
    seen_s: float


class SceneMemory:
    def __init__(self, limits: MemoryLimits, basis: str, stored: Arrays) -> None:
        """`basis` stands for the model and its phrases. What was `stored` under others means nothing."""
        self._limits, self._basis = limits, basis
        self._scenes: list[_Scene] = []
        """The most recently seen is last."""
        if limits.scenes > 0 and str(stored.get("basis")) == basis:
            rows = zip(stored["embeddings"], stored["levels"], stored["seen_s"].tolist(), strict=True)
            self._scenes = [_Scene(*row) for row in rows][-limits.scenes :]

    @property
    def stored(self) -> Arrays:
        if not self._scenes:
            return {}
        return {
            "basis": np.array(self._basis),
            "embeddings": np.array([scene.embedding for scene in self._scenes], np.float32),
            "levels": np.array([scene.levels for scene in self._scenes], np.float32),
            "seen_s": np.array([scene.seen_s for scene in self._scenes]),
        }

    def excess(self, embedding: Vector, alarm_level: float, spread: float) -> Vector | float:
        """For each kind, how much of its raw margin comes from the scene and should be taken off."""
        if (scene := self._find(embedding)) is None:
            return 0.0
        limits = self._limits
        trust = min(max(scene.seen_s / max(limits.after_s, 1e-9) - 1, 0), 1)
        return np.asarray(trust * np.maximum(scene.levels - alarm_level + limits.headroom * spread, 0), np.float32)

    def learn(self, embedding: Vector, margins: Vector, seconds: float) -> None:
        if self._limits.scenes <= 0 or seconds <= 0:
            return
        if (scene := self._find(embedding)) is None:
            if len(self._scenes) >= self._limits.scenes:
                # Passing sights go first, so that a busy day cannot push out the night.
                self._scenes.remove(min(self._scenes, key=lambda scene: scene.seen_s >= self._limits.span_s / 6))
            self._scenes.append(_Scene(embedding, margins, seconds))
            return
        seen_s = min(scene.seen_s + seconds, max(self._limits.span_s, 2 * self._limits.after_s, seconds))
        moved = scene.embedding + (embedding - scene.embedding) * min(1, seconds / min(seen_s, _SCENE_SPAN_S))
        levels = scene.levels + np.clip(margins - scene.levels, -_LONGEST_STEP, _LONGEST_STEP) * seconds / seen_s
        self._scenes.remove(scene)
        self._scenes.append(_Scene(moved / np.linalg.norm(moved), levels, seen_s))

    def _find(self, embedding: Vector) -> _Scene | None:
        nearest = max(self._scenes, key=lambda scene: float(scene.embedding @ embedding), default=None)
        return nearest if nearest and nearest.embedding @ embedding >= SAME_SCENE else None
