"""What a client keeps in order to go on with a pushed stream in another call. It does no I/O."""

import secrets
import threading
import time
from collections import deque
from typing import NamedTuple

import grpc

from keenwatch_client.frames import Frame, to_ipc
from keenwatch_client.v1 import keenwatch_pb2 as pb

PATIENCE_S = 60.0

_KEPT_BYTES = 128 * 2**20
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.1, 2.0
# Besides UNAVAILABLE, these are how a proxy may report a server that has died in the middle of a call.
_PASSING = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN)


class _Kept(NamedTuple):
    place: int
    sequence: int
    batch: bytes


class Resumption:
    def __init__(self, options: pb.StreamOptions, timeout: float | None, patience_s: float) -> None:
        self._options, self._timeout, self._patience_s = options, timeout, patience_s
        self._resume = pb.Resume(token=secrets.token_bytes(16))
        self._kept: deque[_Kept] = deque()
        self._kept_bytes = 0
        self._lock = threading.Lock()  # The sync client sends and receives in different threads.
        self._started_s: float | None = None
        self._answered_s: float | None = None
        """When this call was first answered."""
        self._failing_since_s: float | None = None
        self._wait_s = _FIRST_WAIT_S
        self._frames_taken = self._taken_before_call = 0
        self.has_begun = False
        """A server that was never reached is an error at once."""

    def opening(self) -> pb.AnalyzeFramesRequest:
        self._taken_before_call = self._frames_taken
        return pb.AnalyzeFramesRequest(options=self._options, resume=self._resume)

    def farewell(self) -> pb.AbandonFramesRequest:
        return pb.AbandonFramesRequest(stream=self._options.stream, token=self._resume.token)

    def time_left(self) -> float | None:
        """The caller's timeout covers all the calls together."""
        self._started_s = self._started_s or time.monotonic()
        return None if self._timeout is None else max(0, self._started_s + self._timeout - time.monotonic())

    def keep(self, frame: Frame) -> None:
        """Past the bound the oldest frames go. If they are needed after all, the server records a gap."""
        place = self._frames_taken
        kept = _Kept(place, place if frame.sequence is None else frame.sequence, to_ipc(frame.to_batch(place)))
        with self._lock:
            while self._kept and self._kept_bytes + len(kept.batch) > _KEPT_BYTES:
                self._forget_oldest()
            self._kept.append(kept)
            self._kept_bytes += len(kept.batch)
            self._frames_taken += 1

    def request_from(self, place: int) -> tuple[pb.AnalyzeFramesRequest, int] | None:
        """The first kept frame at or after the place, and the place after it."""
        with self._lock:
            if not self._kept or place > self._kept[-1].place:
                return None
            kept = self._kept[max(0, place - self._kept[0].place)]
        return pb.AnalyzeFramesRequest(frames=kept.batch), kept.place + 1

    def receive(self, response: pb.AnalyzeFramesResponse) -> pb.Event | None:
        event, self.has_begun = response.event, True
        self._answered_s = self._answered_s or time.monotonic()
        with self._lock:
            while self._kept and self._kept[0].sequence < response.resend_from:
                self._forget_oldest()
        if event.HasField("decision"):
            self._resume.decided_s = event.decision.end_s
        elif event.HasField("health"):
            self._resume.health = event.health.state
        self._resume.update_id = response.update_id or self._resume.update_id
        # An answer alone is no recovery, or a server that fails on the same frame would be tried for ever.
        if event.HasField("decision") or time.monotonic() - self._answered_s > self._patience_s:
            self._failing_since_s, self._wait_s = None, _FIRST_WAIT_S
        return event if response.HasField("event") else None

    def wait_after(self, code: grpc.StatusCode) -> float | None:
        """How long to wait before the next call, or None to give up."""
        self._failing_since_s = self._failing_since_s or time.monotonic()
        is_full = code == grpc.StatusCode.RESOURCE_EXHAUSTED and self._answered_s is None  # Another may have room.
        is_patient = time.monotonic() - self._failing_since_s < self._patience_s
        if not (self.has_begun and is_patient and (code in _PASSING or is_full)):
            return None
        self._resume.attempt += 1
        self._answered_s, self._wait_s = None, min(2 * self._wait_s, _LONGEST_WAIT_S)
        return self._wait_s

    def was_idle(self, code: grpc.StatusCode) -> bool:
        """Whether the server ended the call because this client was idle. The stream can then go on."""
        if code != grpc.StatusCode.ABORTED:
            return False
        self._resume.attempt += 1
        self._answered_s = self._failing_since_s = None
        return True

    @property
    def has_fresh_frames(self) -> bool:
        """Whether any came during the last call, which may have ended before it got them."""
        return self._frames_taken > self._taken_before_call

    def _forget_oldest(self) -> None:
        self._kept_bytes -= len(self._kept.popleft().batch)
