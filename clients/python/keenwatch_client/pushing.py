"""Push one stream's frames through as many calls as it takes."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterable, Iterator
from contextlib import aclosing, closing, suppress
from typing import Any

import grpc

from keenwatch_client.frames import Frame
from keenwatch_client.resumption import Resumption
from keenwatch_client.v1 import keenwatch_pb2 as pb

_END = pb.AnalyzeFramesRequest(end=True)
_FAREWELL_S = 2.0
_SILENCE_S = 15.0  # A server that works says something every 5 s.


class _Silent(grpc.aio.AioRpcError):
    def __init__(self) -> None:
        nothing = grpc.aio.Metadata()
        super().__init__(grpc.StatusCode.UNAVAILABLE, nothing, nothing, "the server has stopped answering")


def push(stub: Any, stream: Resumption, frames: Iterable[Frame]) -> Generator[pb.Event, None, None]:
    source = _Source(stream, iter(frames))
    try:
        while True:
            try:
                with closing(_call(stub, stream, source)) as responses:
                    yield from filter(None, map(stream.receive, responses))
                return
            except grpc.RpcError as error:
                if source.failure:  # gRPC reports only that the call failed.
                    raise source.failure from None
                if stream.was_idle(error.code()):
                    source.wait_for_frame()
                    continue
                if (wait_s := stream.wait_after(error.code())) is None:
                    raise
            time.sleep(wait_s)
    except BaseException:
        if stream.has_begun:
            with suppress(grpc.RpcError, ValueError):  # The second is a channel that has been closed.
                stub.AbandonFrames(stream.farewell(), timeout=_FAREWELL_S)
        raise


class _Source:
    """The caller's frames. A failed call's thread may still be waiting for one, which is then kept for the next."""

    def __init__(self, stream: Resumption, frames: Iterator[Frame]) -> None:
        self._stream, self._frames = stream, frames
        self._taking = threading.Lock()
        self.failure: Exception | None = None

    def requests(self) -> Iterator[pb.AnalyzeFramesRequest]:
        yield self._stream.opening()
        place = 0
        while found := self._stream.request_from(place) or self._take(place):
            request, place = found
            yield request
        yield _END

    def wait_for_frame(self) -> None:
        """The last call's thread is waiting for it already."""
        left_s = self._stream.time_left()
        if not self._stream.has_fresh_frames and self._taking.acquire(timeout=-1 if left_s is None else left_s):
            self._taking.release()

    def _take(self, place: int) -> tuple[pb.AnalyzeFramesRequest, int] | None:
        with self._taking:
            if self.failure:
                raise self.failure
            try:
                while not (found := self._stream.request_from(place)) and (frame := next(self._frames, None)):
                    self._stream.keep(frame)
            except Exception as error:
                self.failure = error
                raise
            return found


def _call(stub: Any, stream: Resumption, source: _Source) -> Generator[pb.AnalyzeFramesResponse, None, None]:
    call = stub.AnalyzeFrames(source.requests(), timeout=stream.time_left())
    is_over, is_silent = threading.Event(), threading.Event()
    waiting_since_s: float | None = time.monotonic()

    def guard() -> None:
        while not is_over.wait(_SILENCE_S / 10):
            since_s = waiting_since_s
            if stream.has_begun and since_s and time.monotonic() - since_s > _SILENCE_S:
                is_silent.set()
                call.cancel()

    threading.Thread(target=guard, name="keenwatch silence", daemon=True).start()
    try:
        for response in call:
            waiting_since_s = None  # The time that the caller takes over an event is not the server's.
            yield response
            waiting_since_s = time.monotonic()
    except grpc.RpcError:
        if is_silent.is_set():
            raise _Silent from None
        raise
    finally:
        is_over.set()
        call.cancel()


async def push_async(stub: Any, stream: Resumption, frames: AsyncIterator[Frame]) -> AsyncGenerator[pb.Event, None]:
    source = _AsyncSource(stream, frames)
    try:
        while True:
            try:
                async with aclosing(_call_async(stub, stream, source)) as responses:
                    async for response in responses:
                        if event := stream.receive(response):
                            yield event
                return
            except grpc.RpcError as error:
                if error is not source.failure and stream.was_idle(error.code()):
                    await source.wait_for_frame()
                    continue
                if error is source.failure or (wait_s := stream.wait_after(error.code())) is None:
                    raise
            await asyncio.sleep(wait_s)
    except BaseException:
        if stream.has_begun:
            with suppress(grpc.RpcError, grpc.aio.UsageError):
                await stub.AbandonFrames(stream.farewell(), timeout=_FAREWELL_S)
        raise
    finally:
        source.close()


class _AsyncSource:
    """The wait for a frame outlives a failed call, since cancelling it would end the caller's generator."""

    def __init__(self, stream: Resumption, frames: AsyncIterator[Frame]) -> None:
        self._stream, self._frames = stream, frames
        self._taking: asyncio.Task[bool] | None = None
        self.failure: Exception | None = None

    async def send_to(self, call: Any) -> None:
        with suppress(grpc.RpcError, asyncio.InvalidStateError):  # The call has ended, and reading reports why.
            await call.write(self._stream.opening())
            place = 0
            while (found := self._stream.request_from(place)) or await self._take():
                if found:
                    request, place = found
                    await call.write(request)
            if self.failure:
                call.cancel()
            else:
                await call.write(_END)
                await call.done_writing()

    async def wait_for_frame(self) -> None:
        if self._taking and not self._stream.has_fresh_frames:
            await asyncio.wait([self._taking], timeout=self._stream.time_left())

    def close(self) -> None:
        if self._taking:
            self._taking.cancel()

    async def _take(self) -> bool:
        if self._taking is None or (self._taking.done() and self._taking.result()):
            self._taking = asyncio.create_task(self._keep_next())
        return await asyncio.shield(self._taking)

    async def _keep_next(self) -> bool:
        try:
            if frame := await anext(self._frames, None):
                self._stream.keep(frame)
                return True
        except Exception as error:
            self.failure = error
        return False


async def _call_async(
    stub: Any, stream: Resumption, source: _AsyncSource
) -> AsyncGenerator[pb.AnalyzeFramesResponse, None]:
    call = stub.AnalyzeFrames(timeout=stream.time_left())
    sender = asyncio.create_task(source.send_to(call))
    try:
        while True:
            async with asyncio.timeout(_SILENCE_S if stream.has_begun else None):
                response = await call.read()
            if response is grpc.aio.EOF:
                return
            yield response
    except TimeoutError:
        raise _Silent from None
    except asyncio.CancelledError:
        if source.failure:
            raise source.failure from None
        raise
    finally:
        sender.cancel()
        call.cancel()
