"""How long something has been true, through the brief misses of a model."""

from dataclasses import dataclass, replace

_GRACE_S = 4.0
_TOLERANCE_S = 1e-3


@dataclass(frozen=True)
class Dwell:
    since_s: float | None = None
    missed_s: float = 0
    """Of scored time, since it was last true."""

    def after(self, start_s: float, end_s: float, *, is_true: bool) -> "Dwell":
        """One more window, which was judged at its end."""
        if is_true:
            return Dwell(end_s if self.since_s is None else self.since_s)
        missed_s = self.missed_s + end_s - start_s
        return (
            Dwell() if self.since_s is None or missed_s > _GRACE_S + _TOLERANCE_S else replace(self, missed_s=missed_s)
        )

    def has_lasted(self, seconds: float, now_s: float) -> bool:
        return not seconds or (self.since_s is not None and now_s - self.since_s >= seconds - _TOLERANCE_S)
