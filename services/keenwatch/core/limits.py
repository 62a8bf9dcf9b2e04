"""Stated limits. Input past one is refused before any work is done on it."""

MAX_FRAME_SIDE = 8192
MAX_MESSAGE_BYTES = 32 * 2**20
MAX_GAP_S = 3600.0
MAX_STREAM_NAME = 1024
MAX_TEXT = 300
MAX_RULES = 16
MAX_REGIONS = 32
MAX_CAMERA_NAME = 64
MAX_URL = 2048
MAX_PAGE = 1000
TOKEN_BYTES = range(16, 65)
