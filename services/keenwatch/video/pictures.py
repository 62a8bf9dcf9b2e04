"""Pictures are upright RGB arrays of shape (height, width, 3) with square pixels."""

import io
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from keenwatch.core.errors import LimitError
from keenwatch.core.limits import MAX_FRAME_SIDE
from keenwatch.core.methods.boxes import WHOLE, Box, Region
from keenwatch.core.methods.scene import THUMBNAIL_SIDE, Thumbnail

Picture = NDArray[np.uint8]

_SMALL_PIXELS = 30_000


class Decoded(np.ndarray[Any, np.dtype[np.uint8]]):
    """A read-only picture with what its source gave cheaply. A copy or a part of it has neither."""

    thumbnail: Thumbnail | None = None
    jpeg: bytes | None = None


def decoded(image: Image.Image, jpeg: bytes | None = None) -> Picture:
    """`jpeg` is the same picture as a file that is fit to store."""
    picture = np.asarray(image).view(Decoded)
    picture.thumbnail, picture.jpeg = _thumbnail(image, WHOLE), jpeg
    return picture


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise LimitError(f"a frame of {width} x {height} is past the limit of {MAX_FRAME_SIDE} pixels a side")


def fitted_size(width: int, height: int, max_pixels: int) -> tuple[int, int]:
    """Shrink to an area, keeping the aspect and never enlarging."""
    scale = min(1.0, math.sqrt(max_pixels / (width * height)))
    return max(1, int(width * scale)), max(1, int(height * scale))


def within(picture: Picture, max_pixels: int) -> Picture:
    if (size := fitted_size(picture.shape[1], picture.shape[0], max_pixels)) == picture.shape[1::-1]:
        return picture
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC))


def resized_like(picture: Picture, other: Picture) -> Picture:
    return np.asarray(Image.fromarray(picture).resize((other.shape[1], other.shape[0]), Image.Resampling.BICUBIC))


def part_of(picture: Picture, part: Region) -> Picture:
    return np.ascontiguousarray(np.asarray(picture)[_slices(picture, part)])


def cut_out(picture: Picture, part: Region, side: int) -> Picture:
    """A part of the picture, stretched or shrunk to a square."""
    return np.asarray(Image.fromarray(part_of(picture, part)).resize((side, side), Image.Resampling.BILINEAR))


def _slices(picture: Picture, part: Region) -> tuple[slice, slice]:
    height, width = picture.shape[:2]
    rows = slice(int(part.y1 * height), math.ceil(part.y2 * height))
    return rows, slice(int(part.x1 * width), math.ceil(part.x2 * width))


def thumbnail(picture: Picture, part: Region = WHOLE) -> Thumbnail:
    """A small grey square. Averaging into it removes most sensor noise."""
    if isinstance(picture, Decoded) and picture.thumbnail is not None and part == WHOLE:
        return picture.thumbnail
    return _thumbnail(Image.fromarray(picture), part)


def _thumbnail(image: Image.Image, part: Region) -> Thumbnail:
    grey = image.convert("L").convert("F")
    corners = (part.x1 * grey.width, part.y1 * grey.height, part.x2 * grey.width, part.y2 * grey.height)
    return np.asarray(grey.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX, corners))


def colourfulness(picture: Picture) -> float:
    """The mean gap between a pixel's highest and lowest channel."""
    channels = np.ascontiguousarray(picture[::8, ::8].transpose(2, 0, 1))  # Far quicker to reduce in this order.
    return float(np.ptp(channels, axis=0).mean())


def to_jpeg(picture: Picture) -> bytes:
    if isinstance(picture, Decoded) and picture.jpeg:
        return picture.jpeg
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def small_jpeg(picture: Picture) -> bytes:
    """Enough to tell what a picture shows, in about 4 KB."""
    image = Image.fromarray(picture)
    image.reduce(math.ceil(math.sqrt(image.width * image.height / _SMALL_PIXELS))).save(
        buffer := io.BytesIO(), "JPEG", quality=60, optimize=True
    )
    return buffer.getvalue()


def from_jpeg(jpeg: bytes) -> Picture:
    return np.asarray(Image.open(io.BytesIO(jpeg), formats=["JPEG"]))


def with_boxes(picture: Picture, boxes: Iterable[Box]) -> Picture:
    image = Image.fromarray(picture)
    width, height = image.size
    for box in boxes:
        corners = (box.x1 * width, box.y1 * height, box.x2 * width, box.y2 * height)
        ImageDraw.Draw(image).rectangle(corners, outline=(255, 0, 0), width=max(2, width // 160))
    return np.asarray(image)


def without_regions(picture: Picture, regions: Iterable[Region]) -> Picture:
    """Paint regions grey, so that nothing in them reaches a model, a motion measure or a snapshot."""
    for region in regions:
        picture = picture.copy()
        picture[_slices(picture, region)] = 128
    return picture
