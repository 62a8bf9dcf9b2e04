"""The command's own behaviour, on the scripted engine."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from keenwatch.cli.main import app
from keenwatch.stages import building
from keenwatch.video.writer import write_video
from scripted import ScriptedEngine, pictures, scripted_loader, video


@pytest.fixture
def engine(monkeypatch, tmp_path):
    engine = ScriptedEngine()
    monkeypatch.setattr(building, "loader", lambda *_, **__: scripted_loader(engine))
    monkeypatch.setenv("KEENWATCH_PROFILE", "cpu")
    monkeypatch.chdir(tmp_path)
    terminate = signal.getsignal(signal.SIGTERM)
    yield engine
    signal.signal(signal.SIGTERM, terminate)


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def table(name):
    return pq.read_table(f"out/{name}.parquet")


def test_it_writes_the_documented_files(engine, tmp_path):
    engine.reply = lambda _: "<script>alert(1)</script> [bold]."
    video(tmp_path / "<b>&.mp4", [-3, 3])
    result = run("analyze", "./<b>&.mp4", "--out", "out", "--rule", "gate=the gate is open")
    assert result.exit_code == 0 and "2 incidents" in result.stdout and "[bold]" in result.stdout
    decisions = table("decisions")
    names = ["stream", "start_s", "end_s", "q2", "fight", "down", "fire", "gate", "score", "probability"]
    assert set(decisions.column_names) >= {*names, "refined_score", "status"}
    assert decisions.select(["stream", "end_s", "status"]).to_pylist()[1] == {
        "stream": "./<b>&.mp4",
        "end_s": 4,
        "status": "scored",
    }
    assert table("videos").select(["fps", "frames", "verdict"]).to_pylist() == [
        {"fps": 10, "frames": 40, "verdict": "abnormal"}
    ]
    incidents = [json.loads(line) for line in (tmp_path / "out/incidents.jsonl").read_text().splitlines()]
    assert [(i["rule"], i["start_s"], i["verdict"]) for i in incidents] == [
        (None, 2, "described"),
        ("gate", 2, "described"),
    ]
    assert list(incidents[0]["boxes"][0]) == ["time_s", "x1", "y1", "x2", "y2", "confidence"]
    report = (tmp_path / "out/report.html").read_text()
    assert (
        "&lt;script&gt;" in report and "<script>" not in report and "<b>" not in report and "data:image/jpeg" in report
    )


def test_bad_files_get_one_line_each_and_the_rest_are_analysed(engine, tmp_path):
    video(tmp_path / "good.mp4", [-3])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "nothing").mkdir()
    result = run("analyze", "missing.mp4", "empty.mp4", "nothing", "good.mp4", "--out", "out")
    assert result.exit_code == 1
    assert [line for line in result.stderr.splitlines() if line.startswith("keenwatch")] == [
        "keenwatch: missing.mp4: no such file or directory",
        "keenwatch: empty.mp4: the file is empty",
        "keenwatch: nothing: the folder holds no video files",
    ]
    assert table("videos")["stream"].to_pylist() == ["good.mp4"]
    assert "<code>empty.mp4</code>: the file is empty" in (tmp_path / "out/report.html").read_text()


def test_a_truncated_video_gives_results_and_says_so(engine, tmp_path):
    write_video(path := tmp_path / "cut.mkv", pictures([-3] * 5, 10), 10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = run("analyze", "cut.mkv", "--out", "out")
    assert "cut.mkv: the file is" in result.stderr and "cut short" in table("videos")["damage"][0].as_py()
    assert 3 < table("decisions")["end_s"][-1].as_py() < 6
    assert table("videos")["verdict"].to_pylist() == ["incomplete"] and ", incomplete" in result.stdout
    report = (tmp_path / "out/report.html").read_text()
    assert ">Incomplete<" in report and ">Normal<" not in report and "s of 10.0 s went unchecked" in report


@pytest.fixture
def small_disk(tmp_path):
    """`out` is a file system of 2 MB."""
    (out := tmp_path / "out").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", out], capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    yield out
    subprocess.run(["umount", "--lazy", out], check=True)


def test_a_disk_that_fills_up_leaves_the_finished_results_and_the_run_goes_on_later(engine, tmp_path, small_disk):
    for name in "abc":
        video(tmp_path / f"in/{name}.mp4", [-3, 3, -3, -3])
    glance = engine.glance

    async def fill_the_disk_during_the_second_video(*arguments):
        if len(list(small_disk.glob("parts/*.events"))) == 1:
            with suppress(OSError), (small_disk / "other").open("ab") as file:
                file.write(bytes(2**21))
        return await glance(*arguments)

    engine.glance = fill_the_disk_during_the_second_video
    result = run("analyze", "in", "--out", "out", "--jobs", 1)
    assert result.exit_code == 1 and "in/b.mp4: no space left" in result.stderr and "Free some space" in result.stderr
    assert table("videos")["stream"].to_pylist() == ["in/a.mp4"]
    assert "<code>in/c.mp4</code>: the disk was full" in (small_disk / "report.html").read_text()

    engine.glance = glance
    (small_disk / "other").unlink()
    result = run("analyze", "in", "--out", "out")
    assert (result.exit_code, result.stdout.count("from an earlier run"), len(table("videos"))) == (0, 1, 3)
    assert {path.suffix for path in (small_disk / "parts").iterdir()} == {".events"}


def test_ctrl_c_keeps_what_was_finished_and_a_second_run_goes_on(engine, tmp_path):
    for name in ("a.mp4", "deep/b.MP4", "deep/c.mkv"):
        video(tmp_path / "in" / name, [-3] * 4)
    glance = engine.glance

    async def interrupt_during_the_second_video(*arguments):
        if len(engine.glanced) == 6:
            os.kill(os.getpid(), signal.SIGINT)
        return await glance(*arguments)

    engine.glance = interrupt_during_the_second_video
    assert run("analyze", "in", "--out", "out", "--jobs", 1).exit_code == 130
    assert table("videos")["stream"].to_pylist() == ["in/a.mp4"]
    assert table("decisions")["stream"].to_pylist()[:5] == ["in/a.mp4"] * 4 + ["in/deep/b.MP4"]

    engine.glance, engine.glanced = glance, []
    assert run("analyze", "in", "--out", "out").exit_code == 0
    assert (len(engine.glanced), len(table("videos")), len(table("decisions"))) == (8, 3, 12)


def test_a_changed_file_or_setting_is_analysed_again(engine, tmp_path):
    def score(*options):
        run("analyze", "v.mp4", "--out", "out", *options)
        return table("decisions")["score"].to_pylist()

    video(tmp_path / "v.mp4", [-3])
    assert score() == pytest.approx([-3], abs=0.2)
    assert score("--sensitivity", "1") == pytest.approx([-2], abs=0.2)
    shutil.copy(video(tmp_path / "other.mp4", [2]), tmp_path / "v.mp4")
    assert score() == pytest.approx([2], abs=0.2)


def test_calibrating_a_camera_makes_its_ordinary_scene_quiet(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("KEENWATCH_TUNING", '{"glance": null}')
    video(tmp_path / "usual.mp4", [2, 2.2, 1.8])
    video(tmp_path / "today.mp4", [2, 2, 5])
    assert run("calibrate", "usual.mp4", "--out", "gate.json").exit_code == 0
    run("analyze", "today.mp4", "--out", "out")
    assert [score > 0 for score in table("decisions")["score"].to_pylist()] == [True, True, True]
    (tmp_path / "k.yaml").write_text("cameras: {today.mp4: {calibration: gate.json}}")
    run("analyze", "today.mp4", "--out", "out", "--config", "k.yaml")
    assert [score > 0 for score in table("decisions")["score"].to_pylist()] == [False, False, True]


def test_evaluate_reads_what_analyze_wrote_and_runs_the_localizer(engine, tmp_path):
    video(tmp_path / "v.mp4", [-3, 3])
    (tmp_path / "labels.csv").write_text("video,label,start_s,end_s\nv.mp4,fight,2,4\n")
    (tmp_path / "boxes.csv").write_text(
        "video,time_s,x1,y1,x2,y2\nv.mp4,3,0.1,0.1,0.9,0.9\nv.mp4,2.5,0.1,0.1,0.9,0.9\n"
    )
    run("analyze", "v.mp4", "--out", "out")
    report = json.loads(run("evaluate", "out", "--labels", "labels.csv", "--boxes", "boxes.csv", "--json").stdout)
    assert report["auc"] > 0.97 and report["tiou"] > 0.8
