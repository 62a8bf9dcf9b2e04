"""What may name a camera, and where it may point. No message here repeats a URL, since it may hold a password."""

import re
from urllib.parse import SplitResult, quote, unquote, urlsplit

from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.limits import MAX_CAMERA_NAME, MAX_URL

# FFmpeg applies both lists to all that it opens on the way: redirects, playlists, their segments and their keys.
_RTSP = {
    "protocol_whitelist": "tcp,tls",
    "format_whitelist": "rtsp",
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",  # Some cameras list a sound track and then refuse it.
}
_RTMP = {"protocol_whitelist": "rtmp,rtmps,tcp,tls", "format_whitelist": "flv,live_flv"}
_HTTP = {
    "protocol_whitelist": "http,https,tcp,tls,crypto",
    "format_whitelist": "hls,mpjpeg,mjpeg,mpegts,mov,aac,flv,live_flv",
    "live_start_index": "-1",
}
_OPTIONS = {"rtsp": _RTSP, "rtsps": _RTSP, "rtmp": _RTMP, "rtmps": _RTMP, "http": _HTTP, "https": _HTTP}


def checked_name(name: str) -> str:
    """The name becomes part of MQTT topics and Home Assistant ids."""
    if len(name) > MAX_CAMERA_NAME:
        raise LimitError(f"a camera's name is past the limit of {MAX_CAMERA_NAME} characters")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise InputError("a camera's name is letters, digits, _ and -, and starts with a letter or a digit")
    return name


def full_url(url: str, username: str = "", password: str = "") -> str:
    """The URL for FFmpeg, with the credentials in it percent-encoded once."""
    if len(url) + len(username) + len(password) > MAX_URL:
        raise LimitError(f"a camera's URL and credentials are past the limit of {MAX_URL} characters")
    parts = _split(url)
    username, password = username or unquote(parts.username or ""), password or unquote(parts.password or "")
    credentials = f"{quote(username, safe='')}:{quote(password, safe='')}@" if username or password else ""
    return parts._replace(netloc=credentials + _host(parts)).geturl()


def shown_url(url: str) -> str:
    """Some cameras take their password in the query, or after a "=" in the path."""
    parts = urlsplit(url)
    path = re.sub("=.*", "=***", parts.path)
    return parts._replace(netloc=_host(parts), path=path, query=parts.query and "***").geturl()


def ffmpeg_options(url: str) -> dict[str, str]:
    return _OPTIONS[urlsplit(url).scheme]


def _split(url: str) -> SplitResult:
    if url.partition("://")[0].lower() not in _OPTIONS:
        raise InputError(f"a camera's URL starts with one of {', '.join(f'{scheme}://' for scheme in _OPTIONS)}")
    try:
        parts = urlsplit(url)
        # A raw "/", "?" or "#" in a password would leave part of it looking like a host or a path.
        stray = "#" in url or "@" in parts.path + parts.query
        if parts.hostname and parts.port != 0 and not stray and url.isprintable() and " " not in url:
            return parts
    except ValueError:
        pass
    raise InputError("the camera's URL is malformed: percent-encode its password, or give the password apart from it")


def _host(parts: SplitResult) -> str:
    return parts.netloc.rpartition("@")[2]
