"""What every replica is told, on whichever node it starts. It holds no secret."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from keenwatch.config.profile import Models, Profile
from keenwatch.core.errors import InputError
from keenwatch.models.engine import Part
from keenwatch.stages.building import Loader

if TYPE_CHECKING:
    from keenwatch.config.settings import Settings

Loaders = Callable[[Models, Collection[Part]], Loader]


@dataclass(frozen=True)
class Plan:
    profile: Profile
    loaders: Loaders
    folder: Path
    """Where the settings' relative paths start, on the nodes that have it."""
    stuck_s: float

    @classmethod
    def of(cls, settings: "Settings", loaders: Loaders) -> Self:
        profile = settings.resolved_profile()
        if settings.camera_urls() and profile.scorer == "captions":
            raise InputError("the caption scorer sees 5 s ahead, so it cannot watch a camera")
        return cls(profile, loaders, Path.cwd(), settings.live.stuck_s)

    def loader(self, *parts: Part) -> Loader:
        return self.loaders(self.profile.models, parts)

    def enter(self) -> None:
        """The first thing that a replica does."""
        from keenwatch.serving.hooks import guard_replica  # Ray may be imported only once it has been isolated.

        guard_replica()
        with suppress(OSError):
            os.chdir(self.folder)
