import re

import polars as pl
import pytest

from keenwatch.core.methods.tags import parse_tags


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "[]",
        "None.",
        "['None']",
        "N/A",
        "None: people walk by",
        "no suspicious activity",
        "Nothing unusual happens.",
        "Unusual conduct not observed",
        "The clip shows no signs of theft, violence, or vandalism.",
        "There is no suspicious activity.",
        "No fighting, theft, or vandalism",
        "The scene appears normal.",
        "I'm sorry, but I can't help with that.",
        "I don't see anything suspicious",
        "[0.5, 12]",
    ],
)
def test_denials_and_refusals_have_no_tags(answer):
    assert parse_tags(answer) == ()


@pytest.mark.parametrize(
    ("answer", "tags"),
    [
        ("snow, casino theft, noise, abnormal gait", ("snow", "casino theft", "noise", "abnormal gait")),
        ("Theft, theft, THEFT.", ("theft",)),
        ("['a man's bag', 'hit-and-run']]", ("a man's bag", "hit-and-run")),
        ("[car_crash, breaking_and_-entering", ("car crash", "breaking and entering")),
        ("Suspicious activities:\n1. Kicking\n2) 2 men running\n- fire", ("kicking", "2 men running", "fire")),
        ('```json\n{"tags": ["fire", "smoke"]}\n```', ("fire", "smoke")),
        ("<think>No, wait.</think>pushing, and shoving", ("pushing", "shoving")),
        ("car crash car crash car", ("car crash",)),
        ("crushing, no clear actions visible", ("crushing",)),
        ("person not moving, rider with no helmet", ("person not moving", "rider with no helmet")),
        ("no helmet, fire", ("no helmet", "fire")),
        ('["not wearing a helmet", "fighting"]', ("not wearing a helmet", "fighting")),
        ('["no license plate", "hit and run"]', ("no license plate", "hit and run")),
        ("no seat belt, speeding", ("no seat belt", "speeding")),
        ("Not stopping at a red light.", ("not stopping at a red light",)),
        ("no fire extinguisher", ("no fire extinguisher",)),
        ('["no weapons", "fighting"]', ("fighting",)),
        ("fight at 0:05", ("fight at 0:05",)),
        ("weapon (knife)", ("weapon (knife)",)),
    ],
)
def test_reads_lists_however_they_are_written(answer, tags):
    assert parse_tags(answer) == tags


def test_a_loop_does_not_use_up_the_limit():
    assert parse_tags("riot, " * 500 + "fire, smoke", limit=2) == ("riot", "fire")


def test_every_recorded_answer_gives_clean_tags_or_is_a_denial(shared):
    answers = pl.concat(pl.read_parquet(path)["raw_tags"] for path in shared.glob("recorded/*/videos.parquet"))
    assert len(answers) == 1090
    for answer in answers:
        tags = parse_tags(answer)
        assert len(set(tags)) == len(tags) <= 8
        assert all(re.fullmatch(r"[a-z0-9]+([ '-][a-z0-9]+)*", tag) for tag in tags), answer
        is_denial = re.search(r"^\W*($|none\b|no )|shows no signs|not observed", answer, re.IGNORECASE)
        assert bool(tags) != bool(is_denial), answer
