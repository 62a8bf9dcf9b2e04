import csv
import itertools
import re
import struct
import threading
import wave
from concurrent.futures import ThreadPoolExecutor, wait

import av
import numpy as np
import pytest

import scripted
from keenwatch.core.errors import InputError
from keenwatch.video import reader
from keenwatch.video.reader import VideoFile
from keenwatch.video.sampler import Sampler
from keenwatch.video.search import find_videos
from keenwatch.video.writer import write_video


def read(path):
    with VideoFile(path) as video:
        return [frame.time_s for frame in video], video


def unchecked_s(video):
    return float(re.search(r"([\d.]+) s of 10.\d s went unchecked", video.damage)[1])


async def test_odd_formats_are_read_as_expected_and_get_decisions(shared):
    rows = list(csv.DictReader((shared / "formats/expected.csv").read_text().splitlines()))
    assert len(rows) >= 14
    for row in rows:
        path = shared / "formats" / row["file"]
        with VideoFile(path) as video:
            assert next(iter(video)).render(10**9).shape == (int(row["height"]), int(row["width"]), 3), path
        times, video = read(path)
        assert (len(times), times[0], video.damage) == (int(row["frames"]), 0, None), path
        if row["span_s"]:
            assert times[-1] == pytest.approx(float(row["span_s"]), abs=0.011), path
        results = await scripted.analyze(scripted.service(), path, scores_only=True)
        assert results.decisions[-1].end_s == pytest.approx(video.end_s, abs=1e-6), path


@pytest.mark.parametrize("name", ["rotate-buck-bunny.mp4", "sample_rotate_and_reflect.mp4", "dolbyVision-hdr.MOV"])
def test_rotation_agrees_with_ffmpegs_own_filters(shared, name):
    with av.open(shared / "formats" / name) as container:
        frame = next(container.decode(video=0))
        matrix = np.frombuffer(bytes(frame.side_data["DISPLAYMATRIX"]), np.int32)
        # The choice that the ffmpeg command makes for a quarter turn.
        clockwise = frame.rotation % 360 == 270
        direction = (
            ("cclock_flip" if matrix[3] > 0 else "clock")
            if clockwise
            else ("clock_flip" if matrix[3] < 0 else "cclock")
        )
        graph = av.filter.Graph()
        source = graph.add_buffer(template=container.streams.video[0])
        graph.link_nodes(source, graph.add("transpose", direction), graph.add("buffersink")).configure()
        graph.vpush(frame)
        expected = graph.vpull().to_ndarray(format="rgb24")
    with VideoFile(shared / "formats" / name) as video:
        assert np.abs(next(iter(video)).render(10**9).astype(int) - expected).mean() < 3


@pytest.mark.parametrize("suffix", [".mp4", ".MKV", ".ts", ".avi", ".flv"])
@pytest.mark.parametrize("fps", [10, 15, 30])
async def test_frame_rate_and_container_change_no_decision(tmp_path, fps, suffix):
    levels = [-3 if index <= 2 * fps else 3 for index in range(5 * fps)]
    write_video(tmp_path / f"v{suffix}", map(scripted.picture, levels, itertools.count()), fps)
    results = await scripted.analyze(scripted.service(), tmp_path / f"v{suffix}", scores_only=True)
    assert [d.start_s for d in results.decisions] == [0, 2, 4]
    assert [d.end_s for d in results.decisions] == pytest.approx([2, 4, 5], abs=0.002)
    assert [d.score for d in results.decisions] == pytest.approx([-3, 3, 3], abs=0.3)
    assert results.summary.damage == ""


def test_only_sampled_frames_are_converted(tmp_path):
    rendered = []
    with VideoFile(scripted.video(tmp_path / "v.mp4", [0], fps=30)) as video:
        list(Sampler(0.5, lambda frame: rendered.append(frame.sequence) or frame.render(100)).over(video))
    assert rendered == [0, 15, 30, 45, 59]


@pytest.mark.parametrize(
    ("name", "options"),
    [("v.mp4", {"movflags": "faststart"}), ("v.mkv", None), ("v.avi", None), ("v.flv", None)],
)
def test_a_truncated_file_is_read_up_to_the_damage_and_says_so(tmp_path, name, options):
    path = tmp_path / name
    write_video(path, scripted.pictures([0] * 5, 10), 10, options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    times, video = read(path)
    assert 30 < len(times) < 60
    assert "cut short" in video.damage
    assert unchecked_s(video) == pytest.approx(10 - len(times) / 10, abs=0.45)


def test_joined_recordings_keep_time_moving_forward(tmp_path):
    part = scripted.video(tmp_path / "part.ts", [0, 0]).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part * 2)
    times, _ = read(tmp_path / "joined.ts")
    assert times == pytest.approx(np.arange(80) / 10)


def test_each_kind_of_bad_file_names_its_cause(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("FFmpeg would gladly play this as text art.\n" * 200)
    scripted.video(tmp_path / "private.ts", [0])
    (tmp_path / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nprivate.ts\n#EXT-X-ENDLIST\n")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.ts\n")
    with wave.open(str(tmp_path / "sound.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    causes = {"missing.mp4": "no such file", "empty.mp4": "is empty", "sound.wav": "sound but no video"}
    for name, cause in (causes | dict.fromkeys(["notes.txt", "list.m3u8", "list.mp4"], "not a video")).items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)


def raw_stream(path, codec, options, frames=75, fps=25):
    with av.open(path, "w", {"libx264": "h264", "libx265": "hevc", "mjpeg": "mjpeg"}[codec]) as container:
        stream = container.add_stream(codec, fps, options)
        stream.width, stream.height, stream.pix_fmt = 64, 64, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scripted.picture(0, index), "rgb24")))
        container.mux(stream.encode())
    return path


def h264_units(path, fps=25):
    stream = raw_stream(path, "libx264", {"preset": "ultrafast", "g": "15", "threads": "1"}, fps=fps).read_bytes()
    return [unit.rstrip(b"\0") for unit in stream.split(b"\0\0\1")[1:]]


def without_rate(unit):
    """x264 always writes a rate, so end its header before the optional part."""
    if unit[0] & 31 != 7:
        return unit
    bits, at = "".join(f"{byte:08b}" for byte in unit), 32
    for field in "eeee1ee111":  # e is an Exp-Golomb number, and 1 a flag.
        at += 1 if field == "1" else 2 * (bits.index("1", at) - at) + 1
    bits = bits[:at] + "01" + "0" * (-(at + 2) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


def test_a_raw_stream_with_no_rate_is_taken_as_25_frames_a_second_and_says_so(tmp_path):
    units = h264_units(tmp_path / "timed.264", fps=10)
    (tmp_path / "v.264").write_bytes(b"".join(b"\0\0\0\1" + without_rate(unit) for unit in units))
    raw_stream(tmp_path / "v.265", "libx265", {"x265-params": "log-level=none:vui-timing-info=0"}, fps=10)
    raw_stream(tmp_path / "v.mjpeg", "mjpeg", {}, fps=10)
    for name, assumed_fps in {"v.264": 25, "v.265": 25, "v.mjpeg": 25, "timed.264": None}.items():
        with VideoFile(tmp_path / name) as video:
            assert video.assumed_fps == assumed_fps, name
            assert [frame.time_s for frame in video] == pytest.approx(np.arange(75) / (assumed_fps or 10)), name


def test_the_wrapped_h264_on_a_cameras_sd_card_is_read(tmp_path):
    card, index, count = b"HXVS" + struct.pack("<III", 64, 64, 0), b"", 0
    for unit in h264_units(tmp_path / "raw.264"):
        kind, unit, ms = unit[0] & 31, b"\0\0\0\1" + unit, count * 100
        index += struct.pack("<II", len(card), ms) if kind == 7 else b""
        card += b"HXVF" + struct.pack("<III", len(unit), ms, 2 if kind == 1 else 1) + unit
        if kind in (1, 5):
            card += b"HXAF" + struct.pack("<III", 164, ms, 0) + b"\0\1\x50\0" + b"\xd5" * 160
            count += 1
    (tmp_path / "card.264").write_bytes(
        card + b"HXFI" + struct.pack("<III", 200000, 7500, 0) + index.ljust(200000, b"\0")
    )
    times, video = read(tmp_path / "card.264")
    assert times == pytest.approx(np.arange(75) / 10) and video.damage is None


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = scripted.video(tmp_path / "v.mkv", [0])
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert len(read(path)[0]) == 20


def test_an_mp4_that_was_cut_off_before_its_index_is_called_that(tmp_path):
    path = scripted.video(tmp_path / "v.mp4", [0, 0])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"index of this MP4 is missing .* cut off"):
        read(path)


def test_a_hole_in_the_middle_counts_as_unchecked(tmp_path):
    write_video(path := tmp_path / "v.mp4", scripted.pictures([0] * 5, 10), 10)
    data, third = path.read_bytes(), path.stat().st_size // 3
    path.write_bytes(data[:third] + bytes(third) + data[2 * third :])
    times, video = read(path)
    assert times[-1] > 9 and unchecked_s(video) == pytest.approx(10 - len(times) / 10, abs=0.25)


def test_hidden_and_trash_folders_are_searched_only_when_named(tmp_path):
    hidden = [".AppleDouble", ".Trash-1000/files", "$RECYCLE.BIN/S-1", "day/@eaDir", "#recycle"]
    for folder in ["day", *hidden]:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "gate.mp4").touch()
    assert find_videos([str(tmp_path)]) == [f"{tmp_path}/day/gate.mp4"]
    assert find_videos([f"{tmp_path}/.Trash-1000"]) == [f"{tmp_path}/.Trash-1000/files/gate.mp4"]


def test_closing_waits_for_a_thread_that_is_reading_and_then_stops_it(tmp_path, monkeypatch):
    video = VideoFile(scripted.video(tmp_path / "v.mp4", [0]))
    frames, is_decoding, may_go_on = iter(video), threading.Event(), threading.Event()

    def held_up(codec, packet):
        is_decoding.set()
        may_go_on.wait()
        return codec.decode(packet)

    monkeypatch.setattr(reader, "decode", held_up)
    with ThreadPoolExecutor(2) as threads:
        reading = threads.submit(next, frames)
        is_decoding.wait()
        closed_early = wait([threads.submit(video.__exit__)], 0.2).done
        may_go_on.set()
    assert not closed_early and reading.result().time_s == 0
    with pytest.raises(ValueError, match="has been closed"):
        next(frames)
