"""What is worth a message, and its words, on a clock that the test sets."""

from datetime import UTC, datetime

import pytest

from keenwatch.config.settings import load_settings
from keenwatch.delivery.links import Links
from keenwatch.delivery.notify.outbox import Outbox
from keenwatch.delivery.notify.wording import Wording, plain
from keenwatch.store.pauses import Pause
from keenwatch_client.v1 import keenwatch_pb2 as pb

NIGHT_S = datetime(2026, 7, 1, 21, 14, tzinfo=UTC).timestamp()  # 22:14 in London.
HOUR = 3600
CONSOLE = "https://watch.example.com"


class Guard:
    """Times are in seconds after `NIGHT_S`. The outbox is stored and loaded again at every step."""

    def __init__(self, **target):
        self.settings = load_settings(
            timezone="Europe/London",
            public_url=f"{CONSOLE}/",
            cameras={"tokyo": {"timezone": "Asia/Tokyo"}},
            notify={"guard": {"url": "json://127.0.0.1:1", **target}},
        )
        self.pauses, self.outbox = {}, None
        self._reload()

    def _reload(self):
        self.outbox = Outbox(self.settings.notify["guard"], self._local, self.outbox and self.outbox.stored())
        self.outbox.pauses = self.pauses
        return self.outbox

    def _local(self, camera, time_s):
        return self.settings.camera(camera).local_time(time_s)

    def incident(self, at_s, kind="fire", camera="yard", change="OPENED", origin="CAMERA", name=None, **stored):
        incident = {
            "verdict": f"VERDICT_{stored.pop('verdict', 'UNREVIEWED')}",
            "id": name or f"{kind}{at_s}",
            "kind": kind,
            "opened_s": NIGHT_S + at_s if origin == "CAMERA" else 5,
        }
        fields = {"change": f"CHANGE_{change}", "incident": {"incident": incident, "open": True} | stored}
        stream = {"name": camera, "origin": f"ORIGIN_{origin}"}
        self._reload().take(pb.Update(time_s=NIGHT_S + at_s, stream=stream, incident=fields))

    def state(self, at_s, state, camera="yard", detail=""):
        fields = {"state": f"STATE_{state}", "detail": detail}
        self._reload().take(pb.Update(time_s=NIGHT_S + at_s, stream={"name": camera}, camera=fields))

    def wording(self, at_s):
        self._reload().advance(NIGHT_S + at_s)
        return Wording(Links(self.settings), self._local, NIGHT_S + at_s)

    def messages(self, at_s=0):
        wording, found = self.wording(at_s), []
        while self.outbox.waiting:
            found.append(wording.event(notices := self.outbox.next_event()))
            self.outbox.remove(notices)
        return found

    def titles(self, at_s=0):
        return [message.title for message in self.messages(at_s)]


def test_an_event_is_one_message_with_its_kind_camera_local_time_and_link():
    guard = Guard()
    for change in ("OPENED", "REVIEWED", "CLOSED", "CLIP_SAVED", "MARKED"):
        guard.incident(0, camera="warehouse", change=change)
    (message,) = guard.messages()
    assert (message.title, message.body) == ("Fire: warehouse, 22:14", f"{CONSOLE}/incidents/fire0")


def test_times_are_the_cameras_own_a_pushed_streams_clock_is_not_trusted_and_recordings_send_nothing():
    guard = Guard()
    guard.incident(0, "break_in", "tokyo")
    guard.incident(0, "other", "pushed", origin="PUSHED")
    guard.incident(0, camera="file.mp4", origin="RECORDING")
    assert guard.titles() == ["Break-in: tokyo, 06:14", "Something unusual: pushed, 22:14"]


def test_incidents_that_open_together_on_one_camera_make_one_message():
    guard = Guard()
    for at_s, kind, camera in [
        (0, "fire", "yard"),
        (0, "fire", "hall"),
        (0.5, "intruder", "yard"),
        (0.6, "fire", "yard"),
    ]:
        guard.incident(at_s, kind, camera)
    guard.incident(100)
    messages = guard.messages()
    assert [m.title for m in messages] == ["Fire and intruder: yard, 22:14", "Fire: hall, 22:14", "Fire: yard, 22:15"]
    assert not any(message.lines for message in messages)


def test_filters_by_camera_kind_and_time():
    guard = Guard(cameras=["yard"], kinds=["fire", "Intruder"], during="22:00-06:00")
    guard.incident(-HOUR)
    guard.incident(0, camera="hall")
    guard.incident(0, "fall")
    guard.incident(7 * HOUR, "intruder")
    guard.incident(8 * HOUR)
    assert guard.titles(8 * HOUR) == ["Intruder: yard, 05:14"]


def test_a_cooldown_holds_only_its_camera_and_kind_and_the_next_message_counts_what_it_held():
    guard = Guard(cooldown_s=300)
    for at_s in (0, 100, 299):
        guard.incident(at_s)
    guard.incident(299, "fall")
    guard.incident(299, camera="hall")
    assert guard.titles() == ["Fire: yard, 22:14", "Fall: yard, 22:18", "Fire: hall, 22:18"]
    guard.incident(48 * HOUR)
    guard.incident(48 * HOUR + 300)
    assert [message.lines for message in guard.messages()] == [["Held since the last message: 2 more (fire)."], []]


@pytest.mark.parametrize(("kinds", "told"), [(["fire"], "Fire"), (None, "Fall")])
def test_an_incident_that_turns_into_another_kind_is_told_exactly_once(kinds, told):
    guard = Guard(kinds=kinds)
    guard.incident(0, "fall", name="a")
    guard.incident(10, "fire", name="a", change="REVIEWED")
    guard.incident(200, "fire", name="a", change="CLOSED", open=False)
    assert guard.titles() == [f"{told}: yard, 22:14"]


def test_a_held_incident_that_turns_into_another_kind_is_told_unless_it_is_a_false_alarm():
    guard = Guard()
    for at_s, name in enumerate("abc"):
        guard.incident(5 * at_s, "other", name=name)
    guard.incident(20, "fight", name="b", change="MARKED", false_alarm=True)
    guard.incident(20, "fire", name="c", change="REVIEWED")
    assert guard.titles() == ["Something unusual: yard, 22:14", "Fire: yard, 22:14"]


@pytest.mark.parametrize("state", ["OFFLINE", "UNSCORED"])
def test_a_camera_that_is_down_for_a_minute_sends_one_message_and_one_when_it_is_back(state):
    guard = Guard(kinds=["fire"])
    guard.state(-100, state)
    guard.state(-41, "ONLINE")
    guard.state(0, state, detail="it refuses the connection")
    assert not guard.messages(59)
    (down,) = guard.messages(60)
    assert (down.title, down.link) == (f"{state.capitalize()}: yard, 22:14", f"{CONSOLE}/cameras/yard")
    assert "It refuses the connection." in down.lines
    guard.state(100, "OFFLINE" if state == "UNSCORED" else "UNSCORED")
    assert not guard.messages(HOUR)
    guard.state(HOUR, "COVERED")
    guard.state(HOUR + 1, "ONLINE")
    (back,) = guard.messages(HOUR + 2)
    assert back.title == "Back: yard, 23:14" and "It is now covered." in back.lines


def test_an_outage_is_told_when_the_targets_hours_start_and_never_for_a_removed_camera():
    guard = Guard(during="23:00-06:00", cameras=["yard", "gone"])
    for camera in ("yard", "gone", "hall"):
        guard.state(0, "OFFLINE", camera)
    guard.state(120, "REMOVED", "gone")
    assert not guard.messages(600)
    assert guard.titles(HOUR) == ["Offline: yard, 22:14"]


def test_messages_about_outages_can_be_turned_off():
    guard = Guard(offline_s=None)
    guard.state(0, "OFFLINE")
    guard.state(HOUR, "ONLINE")
    assert not guard.messages(HOUR)


def test_a_pause_drops_what_happened_in_it_even_when_that_is_read_later():
    guard = Guard()
    guard.pauses["yard"] = Pause(NIGHT_S + 60, NIGHT_S + 180)
    for at_s in (0, 120, 180):
        guard.incident(at_s)
    guard.incident(120, camera="hall")
    assert guard.titles() == ["Fire: yard, 22:14", "Fire: yard, 22:17", "Fire: hall, 22:16"]


def test_a_summary_puts_incidents_first_and_counts_everything():
    guard = Guard()
    for at_s in (0, 10, 600, 2 * HOUR):
        guard.incident(at_s)
    guard.state(2 * HOUR, "OFFLINE", "hall")
    summary = guard.wording(3 * HOUR).summary(guard.outbox.waiting)
    assert (summary.title, summary.link) == ("4 delayed alerts: fire and offline", f"{CONSOLE}/incidents")
    assert summary.lines == ["Fire: yard, 3 times, 1 Jul 22:14 to 00:14, and 1 held", "Offline: hall, 00:14"]


def test_a_summary_of_any_backlog_fits_one_message():
    guard = Guard()
    for index in range(50):
        guard.incident(index, f"r{index}".ljust(64, "x"), str(index).ljust(500, "\U00020000"), origin="PUSHED")
    summary = guard.wording(50).summary(guard.outbox.waiting)
    assert summary.lines[-1] == "And 42 more."
    assert len(summary.title) < 250 and len(summary.title + summary.body) < 2000 and len(summary.body.encode()) < 4096


@pytest.mark.parametrize("name", ["front_door-2", "Entrée (nord), 1", "倉庫", "गोदाम"])
def test_an_ordinary_name_is_shown_as_it_is(name):
    assert plain(name) == name


@pytest.mark.parametrize(
    ("settings", "link"),
    [({}, "http://127.0.0.1:8080"), ({"host": "::1", "http_port": 81}, "http://[::1]:81"), ({"host": "0.0.0.0"}, None)],
)
def test_without_a_public_url_links_go_to_the_consoles_own_address(settings, link, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "gatehouse")
    assert Links(load_settings(**settings)).console == (link or "http://gatehouse:8080")


@pytest.mark.parametrize(("verdict", "count"), [("CONFIRMED", 1), ("DESCRIBED", 1), ("DISMISSED", 0)])
def test_a_target_may_wait_for_the_second_look(verdict, count):
    guard = Guard(wait_s=30)
    guard.incident(0, name="a")
    guard.incident(5, change="CLOSED", name="a", open=False)
    assert guard.titles(11) == [] and guard.outbox.is_timing
    guard.incident(12, change="REVIEWED", name="a", verdict=verdict, open=False)
    assert (guard.titles(12), guard.titles(99)) == (["Fire: yard, 22:14"] * count, [])


def test_a_second_look_that_does_not_come_in_time_is_not_waited_for():
    guard = Guard(wait_s=30)
    guard.incident(0, name="a")
    assert (guard.titles(29), guard.titles(30)) == ([], ["Fire: yard, 22:14"])
    guard.incident(99, change="REVIEWED", name="a", verdict="CONFIRMED")
    assert guard.titles(99) == []


def test_a_dismissed_incident_starts_no_cooldown_and_is_told_if_a_later_review_upholds_it():
    guard = Guard(wait_s=30)
    guard.incident(0, name="a")
    guard.incident(10, change="REVIEWED", name="a", verdict="DISMISSED")
    guard.incident(15, change="CLOSED", name="a", verdict="DISMISSED", open=False)
    guard.incident(20, change="REVIEWED", name="a", verdict="CONFIRMED", open=False)
    assert guard.titles(20) == ["Fire: yard, 22:14"]
