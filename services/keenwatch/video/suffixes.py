"""What a video file's name ends in."""

VIDEO_SUFFIXES = frozenset(
    {
        *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".f4v", ".avi", ".mkv", ".webm", ".flv", ".wmv", ".asf", ".wtv"),
        *(".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2t", ".m2ts", ".ogv", ".mxf", ".dv", ".gif", ".y4m"),
        *(".mjpg", ".mjpeg", ".264", ".265", ".266", ".h264", ".h265", ".h266", ".hevc"),
        *(".dav", ".ifv", ".lvf", ".mxg", ".sdr2"),  # Security cameras' and recorders' own.
    }
)
