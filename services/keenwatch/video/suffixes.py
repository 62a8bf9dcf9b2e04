"""What a video file's name ends in."""

VIDEO_SUFFIXES = frozenset(
    [
        ".mp4",
        ".m4v",
        ".mov",
        ".avi",
        ".mkv",
        ".webm",
        ".flv",
        ".wmv",
        ".asf",
        ".mpg",
        ".mpeg",
        ".ts",
        ".mts",
        ".m2ts",
        ".3gp",
        ".ogv",
        ".mxf",
        ".dav",
        ".gif",
        ".y4m",
        ".mjpg",
        ".mjpeg",
        ".264",
        ".265",
        ".h264",
        ".h265",
        ".hevc",
    ]
)
