"""Sync and async clients. A failed call raises `grpc.RpcError`; an error in the caller's own frames is raised as it is.

`**options` are the fields of `StreamOptions`, such as `scores_only=True` or `rules=[Rule(name=..., text=...)]`.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import grpc

from keenwatch_client.channel import DEFAULT_ADDRESS, FilePath, connect
from keenwatch_client.frames import Frame
from keenwatch_client.management import AsyncManagement, Management
from keenwatch_client.pushing import push, push_async
from keenwatch_client.results import Results
from keenwatch_client.resumption import PATIENCE_S, Resumption
from keenwatch_client.v1 import keenwatch_pb2 as pb

_CHUNK_BYTES = 2**20


def _video_requests(path: str | os.PathLike[str], options: dict[str, Any]) -> Iterator[pb.AnalyzeVideoRequest]:
    with Path(path).open("rb") as file:
        yield pb.AnalyzeVideoRequest(options={"stream": os.fspath(path), **options})  # type: ignore[arg-type]
        while chunk := file.read(_CHUNK_BYTES):
            yield pb.AnalyzeVideoRequest(chunk=chunk)


class Client(Management):
    def __init__(self, address: str = DEFAULT_ADDRESS, *, token: str | None = None, ca: FilePath | None = None) -> None:
        """TLS is on if the address starts with `tls://`, or if `ca` names a certificate to trust."""
        self._channel, self._stub = connect(grpc, address, token, ca)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def info(self, timeout: float | None = None) -> pb.GetInfoResponse:
        info: pb.GetInfoResponse = self._stub.GetInfo(pb.GetInfoRequest(), timeout=timeout)
        return info

    def analyze(self, path: str | os.PathLike[str], *, timeout: float | None = None, **options: Any) -> Results:
        return Results(self.video_events(path, timeout=timeout, **options))

    def video_events(
        self, path: str | os.PathLike[str], *, timeout: float | None = None, **options: Any
    ) -> Generator[pb.Event, None, None]:
        return self._events(self._stub.AnalyzeVideo, _video_requests(path, options), timeout)

    def frame_events(
        self,
        stream: str,
        frames: Iterable[Frame],
        *,
        timeout: float | None = None,
        patience_s: float = PATIENCE_S,
        **options: Any,
    ) -> Generator[pb.Event, None, None]:
        """If the server fails, this goes on where it was, provided that one answers within `patience_s`."""
        return push(self._stub, Resumption(pb.StreamOptions(stream=stream, **options), timeout, patience_s), frames)

    @staticmethod
    def _events(method: Any, requests: Iterator[Any], timeout: float | None) -> Generator[pb.Event, None, None]:
        failures: list[Exception] = []

        def watched() -> Iterator[Any]:
            try:
                yield from requests
            except Exception as error:  # gRPC would report only that the call failed.
                failures.append(error)
                raise

        call = method(watched(), timeout=timeout)
        try:
            for response in call:
                yield response.event
        except grpc.RpcError:
            if failures:
                raise failures[0] from None
            raise
        finally:
            call.cancel()


class AsyncClient(AsyncManagement):
    def __init__(self, address: str = DEFAULT_ADDRESS, *, token: str | None = None, ca: FilePath | None = None) -> None:
        self._channel, self._stub = connect(grpc.aio, address, token, ca)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._channel.close(None)

    async def info(self, timeout: float | None = None) -> pb.GetInfoResponse:
        info: pb.GetInfoResponse = await self._stub.GetInfo(pb.GetInfoRequest(), timeout=timeout)
        return info

    async def analyze(self, path: str | os.PathLike[str], *, timeout: float | None = None, **options: Any) -> Results:
        return Results([event async for event in self.video_events(path, timeout=timeout, **options)])

    def video_events(
        self, path: str | os.PathLike[str], *, timeout: float | None = None, **options: Any
    ) -> AsyncGenerator[pb.Event, None]:
        return self._events(self._stub.AnalyzeVideo, _off_loop(_video_requests(path, options)), timeout)

    def frame_events(
        self,
        stream: str,
        frames: Iterable[Frame] | AsyncIterable[Frame],
        *,
        timeout: float | None = None,
        patience_s: float = PATIENCE_S,
        **options: Any,
    ) -> AsyncGenerator[pb.Event, None]:
        resumption = Resumption(pb.StreamOptions(stream=stream, **options), timeout, patience_s)
        source = aiter(frames) if isinstance(frames, AsyncIterable) else _off_loop(iter(frames))
        return push_async(self._stub, resumption, source)

    @staticmethod
    async def _events(
        method: Any, requests: AsyncIterator[Any], timeout: float | None
    ) -> AsyncGenerator[pb.Event, None]:
        call = method(timeout=timeout)
        failures: list[Exception] = []

        async def send() -> None:
            try:
                async for request in requests:
                    await call.write(request)
                await call.done_writing()
            except (grpc.RpcError, asyncio.InvalidStateError):
                pass  # The call has ended, and reading reports why.
            except Exception as error:
                failures.append(error)
                call.cancel()

        sender = asyncio.create_task(send())
        try:
            async for response in call:
                yield response.event
        except asyncio.CancelledError:
            if failures:
                raise failures[0] from None
            raise
        finally:
            sender.cancel()
            call.cancel()


async def _off_loop(items: Iterator[Any]) -> AsyncIterator[Any]:
    while (item := await asyncio.to_thread(next, items, None)) is not None:
        yield item
