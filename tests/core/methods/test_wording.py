import pytest

from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.wording import measured_facts, subject_of

LEAD = "The picture shows"


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("a man lying on the floor. He then gets up.", "a man lying on the floor"),
        ("a man in a blue shirt, holding a gun", "a man"),
        ("a woman holding a knife", "a woman"),
        ("a group of people playing basketball in an indoor court.", "a group of people"),
        ("a man being restrained by another person", "a man"),
        ("an injured man on the road", None),
        ("a house on fire with smoke billowing from it", "a house on fire with smoke"),
        ("a building engulfed in flames, and", "a building engulfed in flames"),
        ("a white car parked in front of a house at night.", "a white car parked"),
        ("a person walking down a", "a person walking"),
        ("a black and white surveillance camera capturing a scene", None),
        ("", None),
    ],
)
def test_only_a_captions_subject_and_posture_are_kept(said, kept):
    assert subject_of(f"{LEAD} {said}", LEAD) == (f"{LEAD} {kept}." if kept else "")


def test_measured_facts_name_the_time_and_the_place():
    said = measured_facts(6, Box(0, 0, 0.7, 0.3, 1, 1))
    assert said == "The scores were alarming for 6 s. The box is at the bottom left of the picture."
