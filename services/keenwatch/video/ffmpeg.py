"""Open a file or an address with FFmpeg, the same way on every supported PyAV."""

from collections.abc import Callable
from typing import IO, Any

import av

from keenwatch.core.limits import MAX_FRAME_SIDE
from keenwatch.video.pictures import check_size

Fetch = Callable[[str, int, dict[str, str]], IO[bytes]]
"""Opens an address in FFmpeg's place, given its flags and options."""

PYAV_MAJOR = int(av.__version__.partition(".")[0])
SIZE_LIMIT = {"max_pixels": str(MAX_FRAME_SIDE**2)}
"""A decoder with these options fails on a larger frame before it finds memory for it."""

# Without this, PyAV 18 refuses a title that is not UTF-8. PyAV 19 accepts one, and has no such argument.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if PYAV_MAJOR < 19 else {}


def open_input(
    source: str | IO[bytes],
    options: dict[str, str],
    *,
    kind: str | None = None,
    timeout_s: float | None = None,
    fetch: Fetch | None = None,
) -> av.container.InputContainer:
    """`kind` is the container's format, which FFmpeg otherwise guesses."""
    container: av.container.InputContainer = av.open(
        source, "r", kind, options=options | SIZE_LIMIT, timeout=timeout_s, io_open=fetch, **_ANY_METADATA
    )
    return container


def decode(codec: av.VideoCodecContext, packet: "av.Packet[Any]") -> list[av.VideoFrame] | None:
    """None for a packet that is damaged. A frame that is too large is a `LimitError`, not damage."""
    try:
        return codec.decode(packet)
    except av.FFmpegError:
        return None
    finally:
        check_size(codec.width, codec.height)
