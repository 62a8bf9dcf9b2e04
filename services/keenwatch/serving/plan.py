"""What every replica is told, on whichever node it starts."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from keenwatch.config.profile import Models, Profile
from keenwatch.config.settings import Settings
from keenwatch.core.errors import InputError
from keenwatch.models.cards import probe_here
from keenwatch.models.engine import Part
from keenwatch.models.placement import Seats
from keenwatch.stages.building import Loader
from keenwatch.stages.fitting import fit, seats_within

Loaders = Callable[[Models, Collection[Part], Seats], Loader]


@dataclass(frozen=True)
class Plan:
    profile: Profile
    loaders: Loaders
    folder: Path
    """Where the settings' relative paths start, on the nodes that have it."""
    stuck_s: float
    seats: Seats | None = None
    """On a Ray of Keenwatch's own. Otherwise Ray hands out the GPUs, and each replica plans within its own."""
    stage: str = ""
    gpus: float = 0
    """That this stage's replicas reserve."""

    @classmethod
    def of(cls, settings: Settings, loaders: Loaders, *, is_embedded: bool = False) -> Self:
        by_ray = not is_embedded or any(replicas.gpus is not None for _, replicas in settings.replicas)
        profile, seats = settings.resolved_profile(), None
        if settings.camera_urls() and profile.scorer == "captions":
            raise InputError("the caption scorer sees 5 s ahead, so it cannot watch a camera")
        if not (by_ray and (settings.profile or settings.device == "cuda")):
            copies = {stage: settings.replicas.of(stage).most for stage in profile.models.by_stage}
            profile, seats = fit(settings, copies)
        return cls(profile, loaders, Path.cwd(), settings.live.stuck_s, None if by_ray else seats)

    def reserving(self, stage: str, gpus: float) -> Self:
        return replace(self, stage=stage, gpus=gpus)

    def loader(self, *parts: Part) -> Loader:
        return self.loaders(self.profile.models, parts, self._own_seats)

    @cached_property
    def _own_seats(self) -> Seats:
        return seats_within(self.profile, self.stage, self.gpus, probe_here()) if self.gpus else self.seats or {}

    def enter(self) -> None:
        """The first thing that a replica does."""
        from keenwatch.serving.hooks import guard_replica  # Ray may be imported only once it has been isolated.

        guard_replica()
        with suppress(OSError):
            os.chdir(self.folder)
