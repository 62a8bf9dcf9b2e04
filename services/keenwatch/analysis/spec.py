"""What a stream is: its name, its mode and its settings. None of it changes while the stream runs."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from keenwatch.config.camera import Camera
from keenwatch.config.profile import Profile
from keenwatch.core.modes import Mode
from keenwatch.video.pictures import Picture, without_regions
from keenwatch.video.reader import Frame
from keenwatch.video.sampler import Detail, Sampler

OnPicture = Callable[[float, Picture], None]


@dataclass(frozen=True)
class StreamSpec:
    name: str
    mode: Mode
    profile: Profile
    camera: Camera
    scores_only: bool = False
    client: str = ""
    """The connection that brought it, if any."""
    revision: str = ""
    """Changes when a camera does."""
    has_moments: bool = False
    """Whether its moments are wanted, for a search."""

    @cached_property
    def basis(self) -> str:
        """Stands for the settings that a stored state depends on."""
        settings = self.profile.model_dump_json() + self.camera.model_dump_json() + self.revision
        return hashlib.sha256(settings.encode()).hexdigest()[:16]

    def render(self, frame: Frame) -> Picture:
        return without_regions(frame.render(self.profile.sampling.max_pixels), self.camera.ignore)

    def _render_detail(self, frame: Frame, picture: Picture) -> Picture | None:
        sampling, (height, width) = self.profile.sampling, picture.shape[:2]
        if (width + 1) * (height + 1) < sampling.max_pixels or sampling.detail_pixels <= sampling.max_pixels:
            return None
        return without_regions(frame.render(sampling.detail_pixels), self.camera.ignore)

    def sampler(self, on_picture: OnPicture | None = None) -> Sampler:
        """`on_picture` is called in the decoding thread, with each picture that is made."""

        def render(frame: Frame) -> Picture:
            picture = self.render(frame)
            if on_picture:
                on_picture(frame.time_s, picture)
            return picture

        sampling = self.profile.sampling
        by_frames = sampling.by_frames and self.mode is not Mode.CAMERA  # A camera's frame rate cannot be trusted.
        every_ticks = sampling.ticks(self.profile.window.every_s)
        detail = Detail(every_ticks, self._render_detail) if self.profile.phrase_tiers else None
        return Sampler(1 / sampling.per_second, render, by_frames=by_frames, detail=detail)
