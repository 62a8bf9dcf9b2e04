"""Which updates are worth a message to one target. It has no clock of its own, and does no input or output."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from pydantic import TypeAdapter

from keenwatch.config.notify import Notify
from keenwatch.core.incident import UNKNOWN_KIND
from keenwatch.core.schedule import Schedule
from keenwatch.store.pauses import Pause
from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb

TOGETHER_S = 1.0
"""Incidents of one camera that open within this time make one message, so the first waits as long."""
BACK = "back"

LocalTime = Callable[[str, float], datetime]
"""By a camera's name, since each may have its own `timezone`."""

_DOWN = (pb.Camera.STATE_OFFLINE, pb.Camera.STATE_UNSCORED)
_REMOVED = pb.Camera.STATE_REMOVED
_VOID = "-"  # No kind is this, so a dismissed incident that a later review upholds is judged again, even once closed.
_VOID_KEPT = 256
_COUNTS_KEPT_S = 30 * 86_400  # A pushed stream's name may never come again.


@dataclass
class Notice:
    """One thing to tell: an incident, or that a camera is offline, unscored or back."""

    camera: str
    kind: str
    time_s: float
    """When it happened."""
    noticed_s: float
    incident_id: str = ""
    picture: str = ""
    """Its address in the evidence folder."""
    held: int = 0
    """Incidents of this camera and kind that a cooldown has held since the last message."""
    detail: str = ""
    traceparent: str = ""
    arrived_s: float = 0

    def goes_with(self, other: "Notice") -> bool:
        is_near = self.camera == other.camera and abs(self.noticed_s - other.noticed_s) <= TOGETHER_S
        return self is other or bool(is_near and self.incident_id and other.incident_id)


@dataclass
class Cooldown:
    camera: str
    kind: str
    start_s: float
    held: int = 0


@dataclass
class Outage:
    state: str
    detail: str
    start_s: float
    is_told: bool = False


@dataclass
class State:
    """It is stored as JSON, so a new field needs a default."""

    waiting: list[Notice] = field(default_factory=list)
    cooldowns: list[Cooldown] = field(default_factory=list)
    outages: dict[str, Outage] = field(default_factory=dict)
    """By camera."""
    untold: dict[str, str] = field(default_factory=dict)
    """The kinds of open incidents that sent no message, by id. One that turns into another kind is judged again."""
    unreviewed: dict[str, Notice] = field(default_factory=dict)
    """Those that wait for their second look, by incident."""


_STATE = TypeAdapter(State)


class Outbox:
    def __init__(self, target: Notify, local_time: LocalTime, stored: bytes | None = None) -> None:
        self._target, self._local_time = target, local_time
        self._schedule = Schedule.parse(target.during) if target.during else None
        self._state = _STATE.validate_json(stored) if stored else State()
        self.pauses: Mapping[str, Pause] = {}

    @property
    def waiting(self) -> list[Notice]:
        return self._state.waiting

    @property
    def is_timing(self) -> bool:
        """Whether time alone may make a message."""
        return bool(self._state.unreviewed) or not all(outage.is_told for outage in self._state.outages.values())

    def stored(self) -> bytes:
        return _STATE.dump_json(self._state)

    def start_from(self, cameras: Iterable[pb.Camera]) -> None:
        """A new target reads no old updates, but must hear of the cameras that are already down."""
        for camera in cameras:
            self._take_state(camera.name, camera, camera.since_s)

    def take(self, update: pb.Update) -> None:
        self.advance(update.time_s)
        if update.HasField("camera"):
            self._take_state(update.stream.name, update.camera, update.time_s)
        elif update.HasField("incident") and update.stream.origin != pb.Stream.ORIGIN_RECORDING:
            self._take_incident(update)

    def advance(self, now_s: float) -> None:
        """An outage that began outside the target's hours is told once they start."""
        state, after_s = self._state, self._target.offline_s
        for camera, outage in state.outages.items():
            if after_s and not outage.is_told and now_s - outage.start_s >= after_s and self._wants(camera, now_s):
                outage.is_told = True
                state.waiting.append(Notice(camera, outage.state, outage.start_s, now_s, detail=outage.detail))
        for notice in [*state.unreviewed.values()]:
            if now_s >= notice.noticed_s + self._target.wait_s:
                self._release(notice, notice.noticed_s + self._target.wait_s)
        state.cooldowns = [each for each in state.cooldowns if now_s - each.start_s < self._kept_s(each)]

    def next_event(self) -> list[Notice]:
        """The oldest notice, and those that make one message with it."""
        return [notice for notice in self.waiting if notice.goes_with(self.waiting[0])]

    def remove(self, told: Iterable[Notice]) -> None:
        gone = set(map(id, told))
        self._state.waiting = [notice for notice in self.waiting if id(notice) not in gone]

    def _kept_s(self, cooldown: Cooldown) -> float:
        """Well past its end, since an incident can reach the log long after it happened."""
        return self._target.cooldown_s + (_COUNTS_KEPT_S if cooldown.held else 3600)

    def _wants(self, camera: str, time_s: float) -> bool:
        if camera in self.pauses and self.pauses[camera].covers(time_s):
            return False
        return self._follows(camera) and (
            not self._schedule or self._schedule.includes(self._local_time(camera, time_s))
        )

    def _follows(self, camera: str) -> bool:
        return self._target.cameras is None or camera in self._target.cameras

    def _take_state(self, camera: str, now: pb.Camera | pb.CameraUpdate, time_s: float) -> None:
        outages, word = self._state.outages, enum_word(now, "state")
        if now.state in _DOWN and self._follows(camera) and self._target.offline_s:
            outage = outages.setdefault(camera, Outage(word, now.detail, time_s))
            outage.state, outage.detail = word, now.detail
        elif (ended := outages.pop(camera, None)) and ended.is_told and now.state not in (*_DOWN, _REMOVED):
            detail = "" if now.state == pb.Camera.STATE_ONLINE else f"it is now {word}"
            self.waiting.append(Notice(camera, BACK, time_s, time_s, detail=detail))

    def _take_incident(self, update: pb.Update) -> None:
        stored, untold = update.incident.incident, self._state.untold
        incident, is_new = stored.incident, update.incident.change == pb.IncidentUpdate.CHANGE_OPENED
        is_void = stored.false_alarm or incident.verdict == pb.Incident.VERDICT_DISMISSED
        is_void |= update.incident.change == pb.IncidentUpdate.CHANGE_ERASED
        is_reviewed = incident.verdict > pb.Incident.VERDICT_UNREVIEWED
        if is_new and self._target.wait_s and not is_reviewed:
            self._state.unreviewed[incident.id], untold[incident.id] = _notice_of(update, is_new), incident.kind
        elif notice := self._state.unreviewed.get(incident.id):
            notice.kind = untold[incident.id] = _notice_of(update, is_new).kind
            if is_void:
                del self._state.unreviewed[incident.id]
                untold[incident.id] = _VOID
            elif is_reviewed:
                self._release(notice, update.time_s)
        elif is_new or (untold.get(incident.id, incident.kind) != incident.kind and not is_void):
            untold[incident.id] = incident.kind
            if self._admit(_notice_of(update, is_new)):
                del untold[incident.id]
        if not stored.open and untold.get(incident.id) != _VOID:
            untold.pop(incident.id, None)
        for forgotten in [name for name, kind in untold.items() if kind == _VOID][:-_VOID_KEPT]:
            del untold[forgotten]

    def _release(self, notice: Notice, now_s: float) -> None:
        del self._state.unreviewed[notice.incident_id]
        if self._admit(replace(notice, noticed_s=now_s)):
            self._state.untold.pop(notice.incident_id, None)

    def _admit(self, notice: Notice) -> bool:
        kinds, cooldowns = set(map(_folded, self._target.kinds or ())), self._state.cooldowns
        if not self._wants(notice.camera, notice.time_s) or (kinds and _folded(notice.kind) not in kinds):
            return False
        last = next((each for each in cooldowns if (each.camera, each.kind) == (notice.camera, notice.kind)), None)
        if last is None:
            cooldowns.append(Cooldown(notice.camera, notice.kind, notice.time_s))
        elif abs(notice.time_s - last.start_s) >= self._target.cooldown_s:
            notice.held, last.held, last.start_s = last.held, 0, notice.time_s
        elif not any(each.kind == notice.kind and each.goes_with(notice) for each in self.waiting):
            last.held += 1
            return False
        self.waiting.append(notice)
        return True


def _folded(kind: str) -> str:
    """A filter may spell `break_in` as a message shows it."""
    return kind.casefold().replace("-", "_")


def _notice_of(update: pb.Update, is_new: bool) -> Notice:
    incident = update.incident.incident.incident
    has_our_clock = update.stream.origin == pb.Stream.ORIGIN_CAMERA
    return Notice(
        update.stream.name,
        incident.kind or incident.rule or UNKNOWN_KIND,
        incident.opened_s if is_new and has_our_clock else update.time_s,
        update.time_s,
        incident.id,
        incident.snapshots[0].address if incident.snapshots else "",
        traceparent=update.cause.traceparent,
        arrived_s=update.cause.arrived_s if is_new else 0,
    )
