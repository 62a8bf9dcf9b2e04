import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keenwatch.core.methods.scoring import Roles, Scoring
from keenwatch.core.methods.see import See, SeeConstants, logit, sigmoid

PAPER = SeeConstants()
margin = st.floats(-30, 30)
steps = st.lists(st.tuples(margin, margin, st.lists(margin, max_size=2)), min_size=1, max_size=12)


def run(rows, constants=PAPER):
    see = See(constants)
    return [see.step(*row) for row in rows]


@given(steps)
def test_a_score_keeps_the_sign_of_q2_and_stays_within_its_bounds(rows):
    for (q2, _, _), step in zip(rows, run(rows), strict=True):
        if q2 <= 0:
            assert step.evidence == step.carried == step.score == q2
        else:
            assert 0.25 * q2 - 1e-9 <= step.evidence <= 1.75 * q2 + 1e-9
            assert step.evidence <= step.carried <= max(q2, step.evidence) + 1e-9
            assert step.carried <= step.score


@given(steps)
def test_a_repair_never_passes_a_fifth_of_the_recent_level(rows):
    results = run(rows)
    for index, step in enumerate(results):
        if step.score != step.carried:
            assert index >= 2
            assert step.score == pytest.approx(0.2 * (results[index - 1].carried + results[index - 2].carried) / 2)


@given(steps)
def test_skipping_q3_where_q2_is_not_positive_changes_nothing(rows):
    assert run([(q2, q3, p) if q2 > 0 else (q2, None, []) for q2, q3, p in rows]) == run(rows)


def test_a_valley_needs_a_full_history_of_positive_values():
    constants, dip = SeeConstants(history=3, tau=0.9), (4, -9, [])
    assert run([(4, 0, [])] * 3 + [dip], constants)[-1].score == pytest.approx(3.6)
    assert run([(4, 0, [])] * 2 + [dip], constants)[-1].score == pytest.approx(1, abs=1e-6)
    assert run([(-0.1, 0, []), (4, 0, []), (4, 0, []), dip], constants)[-1].score == pytest.approx(1, abs=1e-6)


def test_a_lasting_hazard_is_not_suppressed_for_lack_of_change():
    roles = Roles(change="q3", lasting=("hazard",))
    assert Scoring(roles, PAPER).step(4, {"q3": -9, "hazard": 1}) == 4
    assert Scoring(roles, PAPER).step(4, {"q3": -9, "hazard": -1}) == pytest.approx(1, abs=1e-6)


def test_the_primary_margin_is_the_mean_of_each_groups_best():
    assert Roles(primary=(("a",), ("b", "c"))).opinion({"a": -1, "b": 5, "c": 2}) == 2


def test_probabilities_survive_extreme_scores():
    assert (sigmoid(-1e4), sigmoid(0), sigmoid(1e4)) == (0, 0.5, 1)
    assert sigmoid(1) == pytest.approx(1 / (1 + math.exp(-1)))
    assert logit(sigmoid(2)) == pytest.approx(2)
