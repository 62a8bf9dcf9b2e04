from pathlib import Path

import pytest

from keenwatch.core.errors import InputError


@pytest.fixture
def site(study):
    """The yard's footage scores high whatever happens in it."""
    study.write_scores({"yard1": [2.0, 2.0], "yard2": [2.0, 2.0], "raid": [1.0, 3.0], "hall": [-2.0], "slip": [-1.0]})
    rows = ["yard1,normal,yard", "yard2,normal,Yard", "raid,break-in,yard", "hall,normal,hall", "slip,fall,hall"]
    Path("labels.csv").write_text("\n".join(["video,label,camera", *rows]))
    study.write_incidents(
        {"stream": "yard1", "start_s": 0, "end_s": 2},
        {"stream": "yard1", "start_s": 1, "end_s": 3},
        {"stream": "yard2", "start_s": 2},
        {"stream": "raid", "start_s": 2, "end_s": 4},
    )
    return study


def test_a_clip_is_found_by_any_alarm_and_has_no_frames_to_measure(site):
    report = site.report("--resamples", "5", "--plots", "plots")
    assert {kind: group["incidents"]["found"] for kind, group in report["classes"].items()} == {
        "break-in": 1,
        "fall": 0,
    }
    assert (report["auc"], report["frames"], report["incidents"]["median_delay_s"]) == (None, 100, None)
    assert report["notes"][0].endswith("raid, slip")


def test_clips_are_also_ranked_within_their_camera(site):
    assert site.report()["clips"] == {"auc": pytest.approx(4 / 6), "same_camera_auc": 1, "same_camera_pairs": 3}


def test_a_calm_camera_counts_once_and_overlapping_alarms_count_their_time_once(site):
    calm = site.report()["calm"]
    assert (calm["videos_alarming"], calm["share_of_cameras"], calm["share_of_time"]) == (2, 0.5, 0.5)
    assert "Calm time in alarm 50.00%" in [" ".join(line.split()) for line in site.run().splitlines()]


def test_timed_and_whole_labels_mix_between_videos_but_not_within_one(study):
    study.write_scores({"fall": [-1.0, 3.0], "fire": [-5.0], "calm": [0.0]})
    study.write_labels("fall,fall,2,4", "fire,fire,,", "calm,normal,,")
    report = study.report()
    assert (report["auc"], report["clips"]["auc"]) == (1, 0.5)
    study.write_labels("fall,fall,2,4", "fall,fire,,", "fire,fire,,", "calm,normal,,")
    with pytest.raises(InputError, match="fall has rows with times and without"):
        study.report()
