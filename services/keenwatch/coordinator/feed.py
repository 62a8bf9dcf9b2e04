"""One connection's samples, brought from its reading thread to the event loop."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Self

from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.settings import Live
from keenwatch.core.errors import InputError
from keenwatch.core.methods.scene import Thumbnail, clock_in, is_still
from keenwatch.video.camera import read_camera
from keenwatch.video.clips import StillBuffer
from keenwatch.video.sampler import Sample

_UNREAD_SAMPLES = 120


class Feed:
    def __init__(
        self, spec: StreamSpec, url: str, live: Live, still_buffer: StillBuffer, on_overload: Callable[[], None]
    ) -> None:
        """`on_overload` hears, on the event loop, that frames were skipped because decoding fell behind."""
        self._spec, self._url, self._live, self._still_buffer = spec, url, live, still_buffer
        self._on_overload = on_overload
        self._loop = asyncio.get_running_loop()
        self._samples: asyncio.Queue[Sample | None] = asyncio.Queue()
        self._next: Sample | None = None
        self._stop = threading.Event()
        self.ended_by = ""
        """Why the samples ran out."""

    def __enter__(self) -> Self:
        # Nobody waits for this thread: a read can block until the watchdog ends it.
        threading.Thread(target=self._read, name=f"camera {self._spec.name}", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()

    async def has_begun(self) -> bool:
        """Waits for the first sample. False if the connection ends without one."""
        self._next = await self._samples.get()
        return self._next is not None

    async def __aiter__(self) -> AsyncIterator[Sample]:
        """Once it has begun."""
        while self._next is not None:
            yield self._next
            self._next = await self._samples.get()

    def _read(self) -> None:
        sampler, recent, is_moving = self._spec.sampler(self._still_buffer.add), deque[Thumbnail](maxlen=3), True
        try:
            for frame in read_camera(self._url, self._live, self._stop):
                if self._samples.qsize() > _UNREAD_SAMPLES:
                    raise InputError("the server cannot keep up with what it has to store")
                if frame.after_overload:
                    self._loop.call_soon_threadsafe(self._report_overload)
                for sample in sampler.push(frame):
                    self._send(sample)
                    recent.append(sample.thumbnail)
                    is_moving = not is_still(recent, clock_in(recent))
                if is_moving and self._still_buffer.wants(frame.time_s):  # The samples are enough for a still scene.
                    self._still_buffer.add(frame.time_s, self._spec.render(frame))
        except Exception as error:  # Only our own messages are known to leave the URL out.
            self.ended_by = str(error) if isinstance(error, InputError) else type(error).__name__
        finally:
            self._send(None)

    def _report_overload(self) -> None:
        if not self._stop.is_set():
            self._on_overload()

    def _send(self, sample: Sample | None) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._samples.put_nowait, sample)
