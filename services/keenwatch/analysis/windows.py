"""Cut a stream of samples into the windows that decisions are made on."""

import math
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

from keenwatch.config.profile import Profile
from keenwatch.core.methods.scene import Cells, clock_in, is_relit, is_still, looks_the_same
from keenwatch.core.stream_state import Place
from keenwatch.video.pictures import Picture, colourfulness, resized_like
from keenwatch.video.sampler import Sample


@dataclass(frozen=True)
class Window:
    start_s: float
    end_s: float
    shown: tuple[Sample, ...]
    """What the model sees, oldest first."""
    interval: tuple[Sample, ...]
    """Every sample from the last decision to this one, both included."""
    detail: Picture | None = None
    """The newest frame with more pixels than its sample, if it has more. It is kept only until the window is scored."""

    @property
    def sharpest(self) -> Picture:
        return self.interval[-1].picture if self.detail is None else self.detail

    def without_detail(self) -> "Window":
        return self if self.detail is None else replace(self, detail=None)

    def spread(self, count: int) -> tuple[Picture, ...]:
        """Up to `count` pictures, evenly spaced since the last decision and ending with the newest."""
        since = self.interval[1:]
        return tuple(sample.picture for sample in since[:: -max(1, round(len(since) / count))][:count])

    @property
    def place(self) -> Place:
        """Where a stream goes on from, once this window is decided."""
        first = self.shown[0]
        return Place(first.origin_s, first.tick, first.frame, self.shown[-1].last)

    def at_one_size(self) -> "Window":
        """The camera's resolution may have changed inside the window, and its frames are compared with each other."""
        newest = self.shown[-1].picture

        def fit(sample: Sample) -> Sample:
            same = sample.picture.shape == newest.shape
            return sample if same else replace(sample, picture=resized_like(sample.picture, newest))

        return replace(self, shown=tuple(map(fit, self.shown)), interval=tuple(map(fit, self.interval)))

    def looks_like(self, earlier: "Window") -> bool:
        """Whether the language model would be shown the same scene."""
        pairs = zip(earlier.shown, self.shown, strict=True)
        return all(looks_the_same(then.thumbnail, now.thumbnail, earlier._clock) for then, now in pairs)

    def is_still_since(self, earlier: "Window") -> bool:
        """Whether nothing differs in any sample of either. Each tier picks its own, and a short event is in few."""
        samples = (*reversed(earlier.shown), *earlier.interval[1:], *self.shown, *self.interval[1:])
        return is_still([sample.thumbnail for sample in samples], earlier._clock)

    @cached_property
    def _clock(self) -> Cells | None:
        return clock_in([sample.thumbnail for sample in self.interval])

    @property
    def is_relit(self) -> bool:
        first, last = self.interval[0], self.interval[-1]
        return is_relit(first.thumbnail, last.thumbnail, colourfulness(first.picture), colourfulness(last.picture))


class WindowCutter:
    def __init__(self, profile: Profile) -> None:
        self._frames = profile.window.frames
        self._every = profile.sampling.ticks(profile.window.every_s)
        self._spacing = profile.sampling.ticks(profile.window.spacing_s)
        self._ring: deque[Sample] = deque(maxlen=self._spacing * self._frames + self._every + 1)
        self._previous: Sample | None = None
        self._has_new_picture = self._in_gap = False

    def push(self, sample: Sample) -> Window | None:
        """Time in which no new picture came has no window."""
        detail, sample = sample.detail, sample.without_detail()
        self._keep(sample)
        previous = self._previous = self._previous or sample
        if sample is previous or (sample.tick % self._every and not sample.last):
            return None
        self._previous, has_new_picture, self._has_new_picture = sample, self._has_new_picture, False
        # The last picture of a stream stands until the stream's end.
        self._in_gap = not has_new_picture and (self._in_gap or not sample.last)
        if self._in_gap:
            return None
        # The final window ends off the grid. Its earlier frames stay on it, where they are already encoded.
        grid = math.gcd(self._every, self._spacing)
        ticks = [(sample.tick - back * self._spacing) // grid * grid for back in range(self._frames - 1, 0, -1)]
        earlier = [self._ring[max(0, tick - self._ring[0].tick)] for tick in ticks]
        interval = (previous, *(kept for kept in self._ring if kept.tick > previous.tick))
        return Window(previous.time_s, sample.time_s, (*earlier, sample), interval, detail)

    def _keep(self, sample: Sample) -> None:
        if not self._ring or sample.frame != self._ring[-1].frame:
            if self._in_gap:  # What was there before the gap must not be scored after it.
                for index, kept in enumerate(list(self._ring)):
                    self._ring[index] = replace(sample, tick=kept.tick, time_s=kept.time_s, last=False)
            self._has_new_picture, self._in_gap = True, False
        self._ring.append(sample)
