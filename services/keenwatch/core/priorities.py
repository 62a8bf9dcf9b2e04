"""Whose work a model does first. Lower is more urgent."""

from enum import IntEnum


class Priority(IntEnum):
    INCIDENT = 0
    """Scoring a live stream that has an open incident."""
    SCORING = 1
    REVIEW = 2
    RECORDING = 3
