"""What may name a camera, and where it may point. No message here repeats a URL, since it may hold a password."""

import re
from contextlib import suppress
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
PORTS = {"rtsp": 554, "rtsps": 322, "rtmp": 1935, "rtmps": 443, "http": 80, "https": 443}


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


def changed_url(stored: str, url: str = "", username: str = "", password: str = "") -> str:
    """What is left empty keeps its stored value, except that the password never goes to another server."""
    old, new = urlsplit(stored), urlsplit(full_url(url or without_login(stored), username, password))
    if not (new.password or is_same_server(stored, new.geturl())):
        return new.geturl()
    username, password = new.username or old.username or "", new.password or old.password or ""
    return full_url(without_login(new.geturl()), unquote(username), unquote(password))


def is_same_server(first: str, second: str) -> bool:
    servers = {(url.scheme, url.hostname, url.port or PORTS[url.scheme]) for url in map(urlsplit, (first, second))}
    return len(servers) == 1


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=_host(parts)).geturl()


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
    except ValueError:
        raise InputError("the camera's URL has a stray [ or ]; only an IPv6 address goes between those") from None
    # A raw "/", "?" or "#" in a password would leave part of it looking like a host or a path.
    if "#" in url or "@" in parts.path + parts.query:
        raise InputError(
            "the camera's URL is malformed: percent-encode its password, or give the password apart from it"
        )
    if not url.isprintable() or " " in url:
        raise InputError("the camera's URL is malformed: it has a space or a hidden character")
    if not parts.hostname:
        raise InputError("the camera's URL is malformed: it names no host")
    with suppress(ValueError):
        if parts.port != 0:
            return parts
    raise InputError("the camera's URL is malformed: the port after its host must be a number from 1 to 65535")


def _host(parts: SplitResult) -> str:
    return parts.netloc.rpartition("@")[2]
