"""Frames that a client pushes, as rows of Arrow batches. Each is checked on arrival and decoded only if it is used."""

import io
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from PIL import Image, ImageOps, JpegImagePlugin

from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.limits import MAX_GAP_S
from keenwatch.video.pictures import Picture, check_size, decoded, fitted_size
from keenwatch.video.pushed_rows import rows_of
from keenwatch.video.reader import Frame
from keenwatch.video.sampler import LONGEST_FRAME_S

_LATEST_TIME_S = 1e11  # Far past epoch seconds, and short of epoch milliseconds.


class PushedFrames:
    def __init__(self, first_duration_s: float) -> None:
        """A frame is taken to last as long as the gap before it, and the first as long as `first_duration_s`."""
        self._first_duration_s = first_duration_s
        self._last: Frame | None = None

    def read(self, data: bytes) -> Iterator[Frame]:
        for row in rows_of(data):
            if None in (row["sequence"], row["time_s"], row["image"]):
                raise InputError("each frame needs a sequence, a time_s and an image")
            if self._last is None or row["sequence"] > self._last.sequence:
                try:
                    self._last = Frame(row["sequence"], row["time_s"], self._duration(row["time_s"]), _renderer(row))
                except InputError as error:
                    raise type(error)(f"frame {row['sequence']}: {error}") from None
                yield self._last

    def _duration(self, time_s: float) -> float:
        if not math.isfinite(time_s) or abs(time_s) > _LATEST_TIME_S:
            raise InputError(f"time_s is {time_s}; it must be in seconds")
        if self._last is None:
            return self._first_duration_s
        gap = time_s - self._last.time_s
        if gap < 0:
            raise InputError(f"time_s goes back from {self._last.time_s} to {time_s}")
        if gap > MAX_GAP_S:
            raise LimitError(f"a gap of {gap:.0f} s is past the limit of {MAX_GAP_S:.0f} s; start a new call")
        return min(gap, LONGEST_FRAME_S) or self._last.duration_s


def _renderer(row: dict[str, Any]) -> Callable[[int], Picture]:
    image, width, height = row["image"], row["width"], row["height"]
    if width is None and height is None:
        try:
            jpeg = JpegImagePlugin.JpegImageFile(io.BytesIO(image))
        except (OSError, SyntaxError):
            raise InputError("the image is not a JPEG; raw RGB needs a width and a height") from None
        check_size(*jpeg.size)
        return partial(_render_jpeg, image, row["sequence"])
    check_size(width or 0, height or 0)
    if not width or not height or len(image) != width * height * 3:
        raise InputError(f"{len(image)} bytes are not an RGB picture of {width} x {height}")
    return lambda max_pixels: decoded(_fit(Image.frombytes("RGB", (width, height), image), max_pixels))


def _render_jpeg(file: bytes, sequence: int, max_pixels: int) -> Picture:
    jpeg = JpegImagePlugin.JpegImageFile(io.BytesIO(file))  # Anew each time, since a draft cannot be made larger again.
    size = fitted_size(*jpeg.size, max_pixels)
    as_sent = file if size == jpeg.size and _is_plain(jpeg, file) else None
    try:
        jpeg.draft("RGB", size)  # Decodes a large JPEG at a fraction of its size.
        ImageOps.exif_transpose(jpeg, in_place=True)
        return decoded(_fit(jpeg if jpeg.mode == "RGB" else jpeg.convert("RGB"), max_pixels), as_sent)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"frame {sequence}: the JPEG is damaged ({error})") from None


def _is_plain(jpeg: JpegImagePlugin.JpegImageFile, file: bytes) -> bool:
    """Small enough to keep for clips, and with no metadata, such as a place or a turn."""
    is_small = len(file) <= jpeg.width * jpeg.height // 2
    return is_small and jpeg.mode == "RGB" and [name for name, _ in jpeg.applist] in ([], ["APP0"])


def _fit(image: Image.Image, max_pixels: int) -> Image.Image:
    size = fitted_size(*image.size, max_pixels)
    return image if size == image.size else image.resize(size, Image.Resampling.BICUBIC)
