from datetime import UTC, datetime

import pytest

from keenwatch.config.camera import Camera
from keenwatch.core.schedule import Schedule


def at(day, hour, minute=0):
    """Days count from Monday, which is 1."""
    return datetime(2024, 1, day, hour, minute)


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("Mon-Fri 18:00-07:00", [at(1, 18), at(2, 6, 59), at(6, 3)], [at(1, 3), at(2, 7), at(6, 19), at(7, 3)]),
        ("22:00-06:00", [at(1, 0), at(7, 23)], [at(3, 6), at(3, 21, 59)]),
        ("SAT, sunday", [at(6, 0), at(7, 23, 59)], [at(1, 0), at(5, 23)]),
        ("Sun 23:00-01:00", [at(1, 0, 30)], [at(7, 0, 30)]),
        ("Fri \N{EN DASH} Mon 9.00 to 24:00", [at(1, 23, 59), at(7, 9)], [at(2, 10), at(6, 8)]),
        ("Mon 09:00-12:00, 13:00-15:00; Tue;", [at(1, 14), at(2, 1)], [at(1, 12, 30), at(3, 10)]),
    ],
)
def test_a_schedule_holds_its_times(text, inside, outside):
    assert all(map(Schedule.parse(text).includes, inside)) and not any(map(Schedule.parse(text).includes, outside))


@pytest.mark.parametrize("text", [";", "M", "Mon-", "18-7", "25:00-01:00", "6pm-7am", "Mon 9:00-12:00, Tue 1:00-2:00"])
def test_an_unclear_schedule_is_refused(text):
    with pytest.raises(ValueError, match=r"expected days|hours are from"):
        Schedule.parse(text)


@pytest.mark.parametrize(("day", "hours"), [((3, 30), 7), ((10, 26), 9), ((6, 1), 8)])
def test_a_night_follows_the_local_clock_through_daylight_saving(day, hours):
    camera, noon_s = Camera(timezone="europe/london"), datetime(2024, *day, 12, tzinfo=UTC).timestamp()
    night = Schedule.parse("22:00-06:00")
    assert sum(night.includes(camera.local_time(noon_s + 60 * minute)) for minute in range(1440)) == 60 * hours
