"""The windows and questions that the GPU benchmark gives to the baseline and to Keenwatch alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keenwatch.core.questions import Question

SPECIALIST_RATE = 0.565  # The paper's, for each window. Random weights would route at random.
DECISION_PERIOD_S = 2


def _both_orders(text: str, yes: str = "Yes", no: str = "No") -> list[Question]:
    """Each question's first answer is the one that affirms."""
    return [
        Question(f"{text}\nA. {yes}\nB. {no}\nAnswer with one letter.", ("A", "B")),
        Question(f"{text}\nA. {no}\nB. {yes}\nAnswer with one letter.", ("B", "A")),
    ]


ALWAYS = [
    *_both_orders("From what has been seen so far, is the current event normal or abnormal?", "Abnormal", "Normal"),
    *_both_orders(
        "Do these frames, in order, show a person, an object or a physical state changing? A state that was already "
        "there does not count, nor does camera motion or a change of light. Ignore whether it is abnormal."
    ),
]
SPECIALIST = _both_orders(
    "Is there forceful bodily contact between people, such as blows, shoves, grabbing, wrestling or restraint? "
    "Running, gathering, gestures and arguing do not count."
)


@dataclass(frozen=True)
class Window:
    pictures: list[NDArray[np.uint8]]
    kept: int
    """How many of the first pictures also ended the window before."""
    rounds: list[list[Question]]


@dataclass(frozen=True)
class Profile:
    frames: int
    new_frames: int

    def cameras(self, count: int, windows: int, side: int) -> list[list[Window]]:
        random = np.random.default_rng(0)
        pictures = [random.integers(0, 256, (side, side, 3), dtype=np.uint8) for _ in range(4 * self.frames + 1)]
        return [
            [self._window(pictures, camera * windows + index) for index in range(windows)] for camera in range(count)
        ]

    def _window(self, pictures: list[NDArray[np.uint8]], number: int) -> Window:
        routed = int((number + 1) * SPECIALIST_RATE) > int(number * SPECIALIST_RATE)
        shown = [pictures[(number * self.new_frames + frame) % len(pictures)] for frame in range(self.frames)]
        return Window(shown, self.frames - self.new_frames, [ALWAYS, SPECIALIST] if routed else [ALWAYS])


# Frames are 1/3 s apart and decisions 2 s, so a window of nine has three of the last one's frames.
PROFILES = {"paper": Profile(frames=9, new_frames=6), "gpu": Profile(frames=4, new_frames=4)}
