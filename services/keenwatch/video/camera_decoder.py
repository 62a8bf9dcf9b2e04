"""Turn a camera's packets into whole frames, and skip packets when the server cannot decode them all in time."""

from typing import Any

import av

from keenwatch.video.ffmpeg import SIZE_LIMIT, decode

_FAR_BEHIND_S, _CAUGHT_UP_S = 3.0, 1.0
_LONGEST_STEP_S = 10.0
_WORK_PER_WAIT = 10


class WholeFrames:
    """Damage spreads to each frame that is predicted from it, so nothing is given out until the picture is renewed.

    A keyframe renews it at once. A camera with intra refresh has none, and instead marks the start of each sweep that
    renews the picture strip by strip. The picture is then whole when the second sweep starts.
    """

    def __init__(self, stream: av.VideoStream, *, skip_damaged: bool) -> None:
        self._codec = stream.codec_context
        self._codec.thread_count = 1  # With slice threads, H.264 does not report the damage that it finds.
        # These two decoders fill in what is missing and say nothing, unless they are told to be strict.
        strict = skip_damaged and self._codec.name in ("mjpeg", "hevc")
        self._codec.options = SIZE_LIMIT | ({"err_detect": "explode"} if strict else {})
        self._skip_damaged = skip_damaged
        self._sweeps_to_start = 2
        self._has_skipped = False

    def decode(self, packet: "av.Packet[Any]") -> list[av.VideoFrame]:
        if self._has_skipped and self._skip_damaged and not packet.is_keyframe:
            return []  # It could not be used, and time is short.
        self._has_skipped = False
        if packet.is_keyframe and self._sweeps_to_start:
            self._sweeps_to_start -= 1
        frames, whole = decode(self._codec, packet), []
        for frame in frames or ():
            if frame.is_corrupt or packet.is_corrupt:
                self._note_damage()
            elif frame.key_frame:
                self._sweeps_to_start = 0
            if not (self._sweeps_to_start and self._skip_damaged):
                whole.append(frame)
        if frames is None or packet.is_corrupt:
            self._note_damage()
        return whole

    def skip(self) -> None:
        """In place of `decode`."""
        self._has_skipped = True
        self._note_damage()

    def _note_damage(self) -> None:
        self._sweeps_to_start = 2


class DecodingLag:
    """How far the server's own work has put it behind the camera. A slow camera or network adds nothing to it."""

    def __init__(self) -> None:
        self._lag_s = 0.0
        self._stamp_s: float | None = None
        self.is_far_behind = False

    def worked(self, seconds: float) -> None:
        self._lag_s += seconds

    def received(self, stamp_s: float | None, waited_s: float) -> None:
        step_s = 0 if stamp_s is None or self._stamp_s is None else stamp_s - self._stamp_s
        if not 0 < step_s < _LONGEST_STEP_S:
            step_s = _WORK_PER_WAIT * waited_s  # With no timestamps, the sign of a queue is hardly ever waiting.
        self._stamp_s, self._lag_s = stamp_s, max(self._lag_s - step_s, 0)
        self.is_far_behind = self._lag_s > (_CAUGHT_UP_S if self.is_far_behind else _FAR_BEHIND_S)
