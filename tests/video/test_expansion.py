"""Small inputs that expand to gigabytes. Each is read by a process with little memory and little time."""

import io
import subprocess
import sys

import av
import numpy as np
import pyarrow as pa
import pytest

from keenwatch.core.errors import InputError
from keenwatch.video.pictures import to_jpeg
from keenwatch.video.pushed import PushedFrames
from scripted import picture

CAPPED_READER = """
import resource, sys
from pathlib import Path
from keenwatch.core.errors import LimitError
from keenwatch.video.pushed import PushedFrames
from keenwatch.video.reader import VideoFile

def peak_mb():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024

resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
before_mb = peak_mb()
for path in map(Path, sys.argv[1:]):
    try:
        next(PushedFrames(0.5).read(path.read_bytes()) if path.suffix == ".arrow" else iter(VideoFile(path)))
        sys.exit(f"{path.name} was accepted")
    except LimitError as error:
        print(path.name, peak_mb() - before_mb, "MB:", error)
        assert peak_mb() - before_mb < 200, path.name
"""
JPEG = to_jpeg(picture(0))


def assert_refused_cheaply(paths):
    done = subprocess.run([sys.executable, "-c", CAPPED_READER, *paths], capture_output=True, text=True, timeout=300)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("past the limit") == len(paths)


def message(images, compression=None, batches=1):
    count, sink = len(images), io.BytesIO()
    batch = pa.record_batch({"sequence": np.arange(count), "time_s": np.arange(count) / 2, "image": images})
    with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        for _ in range(batches):
            writer.write(batch)
    return sink.getvalue()


def shared_by(count, image):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), pa.array([image]))


def viewed_by(count, image):
    _, view, *data = pa.array([image], pa.binary_view()).buffers()
    return pa.Array.from_buffers(pa.binary_view(), count, [None, pa.py_buffer(view.to_pybytes() * count), *data])


def test_arrow_batches_are_refused_on_their_expanded_size(tmp_path):
    padded, huge, sink = JPEG + bytes(6 * 2**20), bytes(300 * 2**20), io.BytesIO()
    endless = pa.record_batch([pa.nulls(2**30)], ["image"])
    with pa.ipc.new_stream(sink, endless.schema) as writer:
        writer.write(endless)
    messages = {
        "zstd": message(pa.array([huge]), "zstd"),
        "lz4": message(pa.array([huge]), "lz4"),
        "zstd-dictionary": message(shared_by(1, huge), "zstd"),
        "zstd-batches": message(pa.array([padded]), "zstd", batches=50),
        "dictionary": message(shared_by(130, padded)),
        "view": message(viewed_by(130, padded)),
        "rows": sink.getvalue(),
    }
    for name, data in messages.items():
        assert len(data) < 7 * 2**20
        (tmp_path / f"{name}.arrow").write_bytes(data)
    assert_refused_cheaply([tmp_path / f"{name}.arrow" for name in messages])


@pytest.mark.parametrize("compression", [None, "zstd", "lz4"])
@pytest.mark.parametrize("images", [pa.array([JPEG] * 3, pa.large_binary()), shared_by(3, JPEG), viewed_by(3, JPEG)])
def test_the_same_encodings_are_read_when_they_are_small(images, compression):
    frames = list(PushedFrames(0.5).read(message(images, compression)))
    assert [(frame.time_s, frame.render(10**6).shape) for frame in frames] == [(t, (64, 64, 3)) for t in (0, 0.5, 1)]


def test_a_nested_column_is_refused_unread():
    nested = pa.ListArray.from_arrays([0, 2**30], pa.nulls(2**30))
    with pytest.raises(InputError, match="the column image must hold bytes"):
        next(PushedFrames(0.5).read(message(nested)))


def test_a_video_of_16000_pixels_is_refused_before_it_is_decoded(tmp_path):
    paths = [tmp_path / f"huge.{suffix}" for suffix in ("mp4", "mkv", "ts", "flv", "h264")]
    with av.open(paths[0], "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast", "tune": "zerolatency", "threads": "1"})
        stream.width = stream.height = 16000
        frame = av.VideoFrame.from_ndarray(np.zeros((24000, 16000), np.uint8), "yuv420p")
        container.mux([*stream.encode(frame), *stream.encode()])
    for path in paths[1:]:
        with av.open(paths[0]) as source, av.open(path, "w") as container:
            packet = next(source.demux())
            packet.stream = container.add_stream_from_template(source.streams[0])
            container.mux(packet)
    assert_refused_cheaply(paths)
