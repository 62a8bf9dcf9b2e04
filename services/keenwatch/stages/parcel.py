"""A picture on its way through the Reasoner to the Encoder, which alone opens it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keenwatch.video.pictures import Decoded, Picture, from_jpeg


@dataclass(frozen=True, eq=False)
class Parcel:
    data: NDArray[np.uint8]
    """The pixels, or the bytes of the JPEG that they came as."""

    @classmethod
    def of(cls, picture: Picture) -> "Parcel":
        return cls(np.frombuffer(picture.jpeg, np.uint8) if isinstance(picture, Decoded) and picture.jpeg else picture)

    def opened(self) -> Picture:
        return from_jpeg(self.data.tobytes()) if self.data.ndim == 1 else self.data

    def key(self) -> tuple[bytes, tuple[int, ...]]:
        return hashlib.sha256(np.ascontiguousarray(self.data).data).digest(), self.data.shape


def parcels(pictures: Iterable[Picture]) -> tuple[Parcel, ...]:
    return tuple(map(Parcel.of, pictures))
