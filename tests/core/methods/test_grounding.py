import pytest

from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.grounding import box_extent, parse_box


def test_pixels_are_those_of_the_resized_picture():
    extent = box_extent("pixels", (290, 580), cell_pixels=28)
    answer = '{"bbox_2d": [140, 70, 280, 280], "confidence": 0.8}'
    assert parse_box(answer, 3.0, *extent) == Box(3.0, 0.25, 0.25, 0.5, 1.0, 0.8)


def test_thousandths_ignore_the_grid():
    assert box_extent("thousandths", (320, 640), cell_pixels=32) == (1000, 1000)


def test_unknown_units_are_refused():
    with pytest.raises(ValueError, match="inches"):
        box_extent("inches", (1, 1), 28)


def test_corners_are_ordered_and_clamped():
    answer = '{"bbox_2d": [1200, 500, 100, -20], "confidence": 7}'
    assert parse_box(answer, 0.0, 1000, 1000) == Box(0.0, 0.1, 0.0, 1.0, 0.5, 1.0)


def test_a_fenced_list_gives_its_first_box():
    answer = '```json\n[{"bbox_2d": [0, 0, 500, 500], "confidence": 1}, {"bbox_2d": [1, 1, 2, 2]}]\n```'
    assert parse_box(answer, 0.0, 1000, 1000) == Box(0.0, 0.0, 0.0, 0.5, 0.5, 1.0)


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "There is nothing here.",
        "{}",
        '{"bbox_2d": [1, 2, 30',
        '{"bbox_2d": [1, 2, 30, 40]}',
        '{"bbox_2d": null, "confidence": 1}',
        '{"bbox_2d": [1, 2, 3], "confidence": 1}',
        '{"bbox_2d": "1234", "confidence": 1}',
        '{"bbox_2d": [1, 2, 30, NaN], "confidence": 1}',
        '{"bbox_2d": [100, 100, 100, 100], "confidence": 1}',
        '{"bbox_2d": [1100, 0, 1200, 500], "confidence": 1}',
    ],
)
def test_an_empty_or_unparsable_box_is_none(answer):
    assert parse_box(answer, 0.0, 1000, 1000) is None
