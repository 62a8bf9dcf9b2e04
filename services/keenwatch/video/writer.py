"""Write pictures as a video file."""

from collections.abc import Iterable
from pathlib import Path

import av

from keenwatch.core.errors import InputError
from keenwatch.video.pictures import Picture


def write_video(path: Path, pictures: Iterable[Picture], fps: int, options: dict[str, str] | None = None) -> None:
    """H.264, in the container that the suffix names. `options` go to that container."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path.absolute()), "w", options=options) as container:
            stream = container.add_stream("libx264", fps, {"preset": "veryfast"})
            for index, picture in enumerate(pictures):
                if index == 0:
                    stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            container.mux(stream.encode())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot write a video there: {error}") from None
