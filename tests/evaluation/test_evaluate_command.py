import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from keenwatch.core.errors import InputError


def test_reports_the_completed_alignment_first(study):
    report = study.report()
    assert list(report)[:2] == ["auc", "ap"]
    assert (report["auc"], report["ap"], report["frames"], report["notes"]) == (1, 1, 100, [])
    # Live, the abnormal frames hold -1: above only the 20 normal frames that hold -2, of 80.
    assert report["available"]["auc"] == pytest.approx(0.25)


def test_prints_a_table_for_people(study):
    lines = [" ".join(line.split()) for line in study.run("--resamples", "20").splitlines()]
    assert "AUC, completed 100.00% 100.00% to 100.00%" in lines
    assert "b 1 - - - - - -" in lines


def test_a_class_meets_every_normal_video_and_a_folder_only_its_own(study):
    study.write_scores({"fall": [1.0], "fire": [3.0], "sit": [0.0], "steam": [2.0]})
    study.write_labels("home/fall,fall,0,2", "home/sit,normal,,", "yard/fire,fire,0,2", "yard/steam,normal,,")
    report = study.report()
    assert {name: group["auc"] for name, group in report["classes"].items()} == {"fall": 0.5, "fire": 1}
    assert {name: group["auc"] for name, group in report["folders"].items()} == {"home": 1, "yard": 1}


def test_measures_another_column(study):
    path = study.folder / "decisions.parquet"
    pl.read_parquet(path).with_columns(refined_score=-pl.col("score")).write_parquet(path)
    assert study.report("--column", "refined_score")["auc"] == 0


def test_the_rate_comes_from_the_results_then_the_option_then_the_format(study):
    study.write_scores({"x_label_G-0-0.mp4": [0.0, 1.0], "y_label_A.mp4": [0.0]})
    Path("xd.txt").write_text("x_label_G-0-0 20 39\n")
    assert study.report("--fps", "50", labels="xd.txt")["auc"] == 1
    (study.folder / "videos.parquet").unlink()
    assert study.report("--fps", "10", labels="xd.txt")["auc"] == 1
    assert study.report(labels="xd.txt")["frames"] == 6 * 24
    study.write_labels("x_label_G-0-0,explosion,2,4", "y_label_A,normal,,")
    assert study.report()["frames"] == 6 * 30


def test_notes_dropped_decisions_damage_and_labels_past_the_end(study):
    study.write_scores({"fall": [-1.0, None, 3.0], "calm": [0.0]}, damage="truncated")
    study.write_labels("fall,fall,2,6", "fall,fall,60,70", "calm,normal,,")
    report = study.report()
    assert report["auc"] == 1
    assert [note.split(": ")[1] for note in report["notes"]] == ["fall", "calm, fall", "fall"]


def test_normal_footage_has_false_alarms_and_no_auc(study):
    study.write_labels("fall,normal,,", "calm,normal,,")
    study.write_incidents({"stream": "a/fall.mp4", "start_s": 2, "end_s": 4})
    report = study.report("--plots", "plots")
    assert (report["auc"], report["incidents"]["recall"]) == (None, None)
    assert report["incidents"]["false_alarms_per_hour"] == pytest.approx(360)


@pytest.mark.parametrize(
    ("incident", "found", "false_alarms", "delay"),
    [
        ({"start_s": 2, "end_s": 4, "opened_s": 4}, 1, 0, 2),
        ({"start_s": 3, "end_s": None}, 1, 0, 1),
        ({"start_s": 0, "end_s": 6, "opened_s": 1}, 1, 0, 0),
        ({"start_s": 0, "end_s": 2}, 0, 1, None),
        ({"start_s": 4, "end_s": 6}, 0, 1, None),
        ({"start_s": 2, "end_s": 4, "verdict": "dismissed"}, 0, 0, None),
    ],
)
def test_incident_measures(study, incident, found, false_alarms, delay):
    study.write_incidents({"stream": "a/fall.mp4", **incident})
    measured = study.report()["incidents"]
    assert (measured["recall"], measured["false_alarms"], measured["median_delay_s"]) == (found, false_alarms, delay)


def test_intervals_repeat_and_hold_the_estimate(study):
    study.write_scores({f"v{index}": [index % 4 + index % 2 * 0.5] for index in range(12)})
    study.write_labels(*(f"v{index},fall,0,2" if index % 2 else f"v{index},normal,," for index in range(12)))
    report = study.report("--resamples", "30")
    low, high = report["intervals"]["auc"]
    assert low < report["auc"] < high
    assert study.report("--resamples", "30") == report


def test_draws_plots(study):
    study.run("--plots", "plots")
    drawn = {str(path): path.read_bytes()[1:4] for path in Path("plots").rglob("*.png")}
    assert drawn == dict.fromkeys(["plots/curves.png", "plots/videos/fall.png", "plots/videos/calm.png"], b"PNG")


def test_a_missing_extra_is_named(study, monkeypatch):
    monkeypatch.delitem(sys.modules, "keenwatch.evaluation.plots", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(InputError, match=r"\.\[plots\]"):
        study.run("--plots", "plots")


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({"fall": [1.0]}, "labels.csv: no results in results for b/calm.mp4"),
        ({"fall": [1.0], "calm": [1.0], "extra.mp4": [1.0]}, "labels.csv: no label for extra.mp4"),
        ({"x/fall.mp4": [1.0], "y/fall.avi": [1.0], "calm": [1.0]}, "have the same name"),
        ({"fall": [1.0], "calm": [None]}, "calm has no score"),
        ({"fall": [1.0], "calm": [float("inf")]}, "calm has an infinite score"),
    ],
)
def test_no_video_is_left_out_silently(study, scores, message):
    study.write_scores(scores)
    with pytest.raises(InputError, match=message):
        study.run()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("decisions.parquet", "stream,score", "decisions.parquet: "),
        ("incidents.jsonl", '{"stream": "fall"}', "incidents.jsonl, line 1: start_s"),
        ("incidents.jsonl", '\n{"stream": "fa', "incidents.jsonl, line 2: Invalid JSON"),
        ("incidents.jsonl", '{"stream": "other", "start_s": 0}', "no results in results for other"),
    ],
)
def test_names_a_broken_results_file(study, name, content, message):
    (study.folder / name).write_text(content)
    with pytest.raises(InputError, match=message):
        study.run()


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--column", "q9"], "no column q9"), (["--fps", "0"], "--fps"), (["--judge-model", "m"], "a judge needs")],
)
def test_names_a_bad_option(study, options, message):
    with pytest.raises(InputError, match=message):
        study.run(*options)


def test_registering_the_command_imports_nothing_heavy():
    code = "import sys, keenwatch.cli.evaluate; print(*{'numpy', 'polars', 'sklearn', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
