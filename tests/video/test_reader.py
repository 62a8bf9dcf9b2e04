import csv
import wave

import av
import numpy as np
import pytest

import scripted
from keenwatch.core.errors import InputError
from keenwatch.video.reader import VideoFile
from keenwatch.video.sampler import Sampler
from keenwatch.video.writer import write_video


def read(path):
    with VideoFile(path) as video:
        return [frame.time_s for frame in video], video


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
    write_video(tmp_path / f"v{suffix}", map(scripted.picture, levels), fps)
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
