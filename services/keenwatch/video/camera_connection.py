"""Connect to a camera, or say in plain words why that fails. No message repeats the URL, as FFmpeg's own do."""

import errno
import io
import os
import socket
import time
from collections.abc import Callable
from functools import partial
from typing import IO
from urllib.parse import urlsplit

import av

from keenwatch.config.camera_urls import PORTS, ffmpeg_options
from keenwatch.core.errors import InputError, LimitError
from keenwatch.video.ffmpeg import PYAV_MAJOR, open_input

NOT_VIDEO = "something answers, but not with video: check the URL's scheme, port and path"

_OPTIONS = {
    # FFmpeg would spend seconds measuring a frame rate, which nothing here uses.
    "analyzeduration": "500000",
    "fpsprobesize": "0",
    "tls_verify": "0",  # Cameras sign their own certificates.
}
_OVER_UDP = {"protocol_whitelist": "tcp,rtp,udp", "rtsp_transport": "udp", "buffer_size": str(2**22)}
_ONE_FETCH_AT_A_TIME = {"http_persistent": "0", "http_multiple": "0"}
_LARGEST_SEGMENT_BYTES = 64 * 2**20
_KNOCK_S = 2.0


def silence(stall_s: float) -> InputError:
    return InputError(f"connected, but the camera has sent nothing for {stall_s:g} s")


def connect(url: str, stall_s: float, kind: str | None = None) -> av.container.InputContainer:
    """`kind` is the stream's format, if an earlier connection has shown it."""
    # No option keeps all of FFmpeg's protocols from a proxy. Python's libraries read `os.environ`, which this leaves.
    os.unsetenv("http_proxy")
    ways = _ways_to_open(url, stall_s, kind)
    while True:
        started_s = time.monotonic()
        try:
            return ways.pop(0)()
        except (av.FFmpegError, OSError) as error:
            timed_out = time.monotonic() - started_s >= stall_s  # FFmpeg reports this under several other names.
            if timed_out or not ways or not _is_misunderstanding(error):
                otherwise = silence(stall_s) if timed_out else InputError(NOT_VIDEO)
                raise _refusal(error) or _unreachable(url) or otherwise from None


def _ways_to_open(url: str, stall_s: float, kind: str | None) -> list[Callable[[], av.container.InputContainer]]:
    options, scheme = ffmpeg_options(url) | _OPTIONS, urlsplit(url).scheme
    opening = partial(open_input, url, timeout_s=stall_s)
    usual = partial(opening, options, kind=kind)
    if scheme == "rtsp":
        return [usual, partial(opening, options | _OVER_UDP)]
    if scheme == "https" and ".m3u8" in url:
        fetch = partial(_fetch_for_playlist, options, stall_s)
        return [usual, partial(opening, options | _ONE_FETCH_AT_A_TIME, kind="hls", fetch=fetch)]
    if scheme in ("http", "https") and not kind:
        # This format finds JPEGs wherever they are: alone, or between faulty boundaries.
        return [usual, partial(opening, options, kind="mjpeg")]
    return [usual]


def _fetch_for_playlist(ours: dict[str, str], stall_s: float, url: str, _: int, asked: dict[str, str]) -> IO[bytes]:
    """PyAV 19 checks the certificate for each file that a playlist names, whatever it was told about the playlist."""
    content = io.BytesIO()
    with open_input(url, asked | ours | {"format_whitelist": "data"}, kind="data", timeout_s=stall_s) as container:
        for packet in container.demux():
            content.write(bytes(packet))
            if content.tell() > _LARGEST_SEGMENT_BYTES:
                raise LimitError(f"a segment of the playlist is past the limit of {_LARGEST_SEGMENT_BYTES} bytes")
    content.seek(0)
    return content


def _is_misunderstanding(error: av.FFmpegError | OSError) -> bool:
    return isinstance(error, av.InvalidDataError) or error.errno in (errno.EINVAL, errno.EIO, errno.EPROTONOSUPPORT)


def _refusal(error: Exception) -> InputError | None:
    match error:
        case av.HTTPUnauthorizedError():
            hint = ", or the camera takes only SHA-256 logins, which need PyAV 19" if PYAV_MAJOR < 19 else ""
            return InputError(f"wrong username or password (401){hint}")
        case av.HTTPForbiddenError():
            return InputError("wrong username or password, or this user may not watch (403)")
        case av.HTTPNotFoundError():
            return InputError("wrong path: the camera has no stream there (404)")
        case av.HTTPBadRequestError():
            return InputError("wrong path: the camera does not understand it (400)")
        case av.HTTPClientError():
            return InputError("the camera refuses the request: check the path, and its limit on viewers (4xx)")
        case av.HTTPServerError():
            return InputError("the camera reports a fault of its own, or has too many viewers (5xx)")
    return None


def _unreachable(url: str) -> InputError | None:
    """FFmpeg's errors do not tell a camera that is absent from one that is silent, so knock."""
    parts = urlsplit(url)
    try:
        socket.create_connection((parts.hostname, parts.port or PORTS[parts.scheme]), _KNOCK_S).close()
    except (socket.gaierror, UnicodeError):
        return InputError("nothing answers: the host's name is not known")
    except ConnectionRefusedError:
        return InputError("nothing answers on that port: check it, and that the camera's streaming is on")
    except OSError:
        return InputError("nothing answers at that address: check it, and the camera's power and network")
    return None
