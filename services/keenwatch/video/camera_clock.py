"""Put a camera's frames on the server's clock. Its timestamps are trusted for the spacing of frames, and no more."""

import time

from keenwatch.core.errors import InputError

_LEAST_STEP_S = 1e-4
_LONGEST_STEP_S = 10.0
_BEHIND_S, _AHEAD_S = 3.0, 1.0
_SLEW = 0.1
_LONGEST_STEP_BACK_S, _LONGEST_STEP_FORWARD_S = 60.0, 30.0


class SteadyClock:
    """The server's time. When that is set back a little, this runs slow until they meet, so that scoring goes on."""

    def __init__(self) -> None:
        self._time_s, self._read_s = time.time(), time.monotonic()

    def now(self) -> float:
        wall_s, read_s = time.time(), time.monotonic()
        elapsed_s = read_s - self._read_s
        step_s = wall_s - self._time_s - elapsed_s
        if not -_LONGEST_STEP_BACK_S < step_s < _LONGEST_STEP_FORWARD_S:
            raise InputError(f"the server's clock was set {'back' if step_s < 0 else 'forward'} by {abs(step_s):.0f} s")
        self._time_s, self._read_s = max(wall_s, self._time_s + (1 - _SLEW) * elapsed_s), read_s
        return self._time_s


class CameraClock:
    def __init__(self) -> None:
        self._stamp_s: float | None = None
        self._time_s: float | None = None

    def time_of(self, stamp_s: float | None, now_s: float) -> float:
        """Always later than the frame before, and within a few seconds of `now_s`, when the frame arrived."""
        time_s = now_s
        if self._time_s is not None:
            if stamp_s is not None and self._stamp_s is not None and 0 < stamp_s - self._stamp_s < _LONGEST_STEP_S:
                step_s = stamp_s - self._stamp_s
                time_s = self._time_s + step_s
                time_s += min(max(now_s - time_s, -_SLEW * step_s), _SLEW * step_s)  # Takes out drift gently.
            time_s = max(min(max(time_s, now_s - _BEHIND_S), now_s + _AHEAD_S), self._time_s + _LEAST_STEP_S)
        self._stamp_s, self._time_s = stamp_s, time_s
        return time_s
