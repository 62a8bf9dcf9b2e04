import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from keenwatch.core.errors import InputError
from keenwatch.evaluation.tiou import iou


def write_boxes(*rows):
    Path("boxes.csv").write_text("\n".join(["video,time_s,x1,y1,x2,y2", *rows]))


@pytest.mark.parametrize(
    ("other", "expected"),
    [((0, 0, 0.5, 0.5), 1), ((0.25, 0, 0.75, 0.5), 1 / 3), ((0.6, 0.6, 1, 1), 0), ((0.5, 0.5, 0, 0), 0)],
)
def test_iou(other, expected):
    assert iou((0, 0, 0.5, 0.5), other) == pytest.approx(expected)


def test_runs_the_localizer_on_every_annotated_frame_with_the_videos_tags(study, monkeypatch):
    calls = []

    def locate_annotated(*arguments):
        calls.append(arguments)
        left_half = {"x1": 0, "y1": 0, "x2": 0.5, "y2": 1}
        return [[SimpleNamespace(**left_half, confidence=0.5), SimpleNamespace(**left_half, confidence=0.49), None]]

    monkeypatch.setitem(
        sys.modules, "keenwatch.analysis.recordings.locate", SimpleNamespace(locate_annotated=locate_annotated)
    )
    Path("fall.mp4").touch()
    study.write_scores({"fall.mp4": [0.0, 1.0], "calm.mp4": [0.0]}, tags=["a fall"])
    write_boxes("a/fall,3,0,0,1,1", "a/fall,2,0,0,1,1", "a/fall,2.5,0,0,1,1")
    report = study.report("--boxes", "boxes.csv", "--profile", "cpu", "--model", "mine", "--resamples", "5")
    assert calls == [([(Path("fall.mp4"), [2, 2.5, 3], ("a fall",))], "cpu", "mine")]
    assert (report["tiou"], report["tiou_centre_box"], report["tiou_whole_frame"]) == pytest.approx((1 / 6, 0.25, 1))
    assert report["intervals"]["tiou"] == pytest.approx([1 / 6, 1 / 6])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("", "no boxes"),
        ("fall,2,10,10,200,100", "line 2: corners are fractions"),
        ("fall,2,0,0,1,", "line 2: .* must all be filled in"),
        ("other,2,0,0,1,1", "no results in results for other"),
        ("fall,2,0,0,1,1", "a/fall.mp4: no such video"),
    ],
)
def test_names_a_bad_box_before_any_model_loads(study, row, message):
    write_boxes(row)
    with pytest.raises(InputError, match=message):
        study.run("--boxes", "boxes.csv")
