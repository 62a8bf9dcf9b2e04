"""Go back into a recording for the frames that a review needs. Which ones is known only after scoring."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from keenwatch.analysis.spec import StreamSpec
from keenwatch.core.threads import in_thread
from keenwatch.stages.messages import NEARBY_S, Shot
from keenwatch.video.pictures import Picture
from keenwatch.video.reader import Frame, VideoFile
from keenwatch.video.sampler import TOLERANCE_S


class Rewind(ExitStack):
    """Reads on from where it last stopped, and starts again only when asked for an earlier time."""

    def __init__(self, spec: StreamSpec, path: Path) -> None:
        super().__init__()
        self._spec, self._path = spec, path
        self._time_s = math.inf
        self._kept: dict[float, Picture] = {}

    def keep(self, time_s: float, picture: Picture) -> None:
        """In place of the last one kept. If it is all that is asked for, the file is not decoded again."""
        self._kept = {time_s: picture}

    async def shots(self, times: Sequence[float], *, nearby: bool = False) -> list[Shot]:
        offsets = NEARBY_S if nearby else ()
        wanted = sorted({time_s - offset for time_s in times for offset in (0, *offsets)})
        pictures = await in_thread(partial(self._read, wanted))
        return [Shot(t, pictures[t], tuple(pictures[t - o] for o in offsets)) for t in times]

    def _read(self, times: Sequence[float]) -> dict[float, Picture]:
        return {t: self._kept[t] if t in self._kept else self._spec.render(self._frame_at(t)) for t in times}

    def _frame_at(self, time_s: float) -> Frame:
        if time_s < self._time_s:
            self.close()
            self._frames: Iterator[Frame] = iter(self.enter_context(VideoFile(self._path)))
            self._current, self._next = next(self._frames), next(self._frames, None)
        self._time_s = time_s
        while self._next is not None and self._next.time_s < time_s + TOLERANCE_S:
            self._current, self._next = self._next, next(self._frames, None)
        return self._current
