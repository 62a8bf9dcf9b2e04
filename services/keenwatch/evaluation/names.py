"""Match videos between files by name, without folder or extension."""

from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from keenwatch.core.errors import InputError
from keenwatch.video.suffixes import VIDEO_SUFFIXES


def _as_path(video: str) -> PurePosixPath:
    return PurePosixPath(video.replace("\\", "/"))


def video_name(video: str) -> str:
    path = _as_path(video)
    # Benchmark names hold dots ("Spectre.2015__#01"), so only a video extension comes off.
    return path.stem if path.suffix.lower() in VIDEO_SUFFIXES else path.name


def video_key(video: str) -> str:
    return video_name(video).casefold()


def video_folder(video: str) -> str:
    return _as_path(video).parent.name


def index_by_key(videos: Iterable[str], source: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for video in videos:
        if (first := found.setdefault(video_key(video), video)) != video:
            raise InputError(f"{source}: {first} and {video} have the same name, so they cannot be told apart")
    return found


def name_some(videos: Collection[str], shown: int = 10) -> str:
    listed = ", ".join(sorted(videos)[:shown])
    return listed if len(videos) <= shown else f"{listed} and {len(videos) - shown} more"
