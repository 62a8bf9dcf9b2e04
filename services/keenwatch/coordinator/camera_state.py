"""A camera's one state, from its connection, its picture, its load and the stages."""

import asyncio
import math
import time

from keenwatch.coordinator.stage_health import StageHealth
from keenwatch.store import cameras, log
from keenwatch.store.journal import Journal
from keenwatch.store.leases import Lease
from keenwatch.video.camera import CANNOT_DECODE
from keenwatch_client.v1 import keenwatch_pb2 as pb

_CALM_S = 30.0  # Without a dropped window or a skipped frame for this long, a camera is no longer overloaded.
_CONNECTING_S = 30.0  # Connecting sends no alert, so it must not last.
_BY_HEALTH = {pb.Health.STATE_COVERED: pb.Camera.STATE_COVERED, pb.Health.STATE_FROZEN: pb.Camera.STATE_FROZEN}


class Condition:
    def __init__(self, journal: Journal, stream: pb.Stream, lease: Lease, stages: StageHealth) -> None:
        self._journal, self._stream, self._lease, self._stages = journal, stream, lease, stages
        self._giving_up: asyncio.TimerHandle | None = None
        self._reported = pb.CameraUpdate()
        self._dropped_s = self._fell_behind_s = -math.inf
        self.health = pb.Health.STATE_OK

    def stop_waiting(self) -> None:
        if self._giving_up:
            self._giving_up.cancel()

    def connecting(self) -> None:
        self._report(pb.CameraUpdate(state=pb.Camera.STATE_CONNECTING, detail=cameras.CONNECTING))
        reason = f"no usable picture has come in {_CONNECTING_S:g} s"
        self._giving_up = asyncio.get_running_loop().call_later(_CONNECTING_S, self.offline, reason)

    def offline(self, reason: str) -> None:
        self._report(pb.CameraUpdate(state=pb.Camera.STATE_OFFLINE, detail=reason))

    def receiving(self, *, dropped: bool) -> None:
        if dropped:
            self._dropped_s = time.monotonic()
        if reason := self._stages.why_unscored:
            self._report(pb.CameraUpdate(state=pb.Camera.STATE_UNSCORED, detail=reason))
        elif self.health in _BY_HEALTH:
            self._report(pb.CameraUpdate(state=_BY_HEALTH[self.health]))
        elif time.monotonic() - self._fell_behind_s < _CALM_S:
            self._report(pb.CameraUpdate(state=pb.Camera.STATE_OVERLOADED, detail=CANNOT_DECODE))
        elif time.monotonic() - self._dropped_s < _CALM_S:
            self._report(pb.CameraUpdate(state=pb.Camera.STATE_OVERLOADED))
        else:
            self._report(pb.CameraUpdate(state=pb.Camera.STATE_ONLINE))

    def fell_behind(self) -> None:
        """The server skipped frames that it had no time to decode."""
        self._fell_behind_s = time.monotonic()
        self.receiving(dropped=False)

    def _report(self, update: pb.CameraUpdate) -> None:
        self.stop_waiting()
        if update != self._reported:
            self._reported = update
            entry = log.new_update(self._stream, camera=update)
            self._journal.submit(cameras.set_state, entry, time.time(), lease=self._lease)
