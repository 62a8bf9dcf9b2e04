"""Range requests, without which a browser cannot seek. Starlette answers them only for files on the local disk."""

import re
import zlib

from starlette.datastructures import Headers
from starlette.responses import Response


def ranged(request: Headers, data: bytes, media_type: str) -> Response:
    """Any request for other than one range of these same bytes gets them all, as HTTP allows."""
    size, etag = len(data), f'"{len(data)}-{zlib.crc32(data)}"'
    headers = {"Accept-Ranges": "bytes", "ETag": etag}
    wanted = re.fullmatch(r"bytes=(?:([0-9]{1,18})-([0-9]{0,18})|-([0-9]{1,18}))", request.get("range", ""))
    if not wanted or request.get("if-range", etag) != etag:
        return Response(data, 200, headers, media_type)
    first, last, tail = wanted.groups()
    start = max(0, size - int(tail)) if tail else int(first)
    stop = min(size, int(last) + 1) if last else size
    if start >= stop:
        return Response(None, 416, headers | {"Content-Range": f"bytes */{size}"})
    return Response(data[start:stop], 206, headers | {"Content-Range": f"bytes {start}-{stop - 1}/{size}"}, media_type)
