import csv
import io

import pytest

from processes import keenwatch


def scores(text):
    return [float(row["score"]) for row in csv.DictReader(io.StringIO(text))]


def test_every_row_matches_the_authors_scorer(shared):
    expected = scores((shared / "see-vectors.csv").read_text())
    assert len(expected) == 1497
    assert scores(keenwatch("replay", shared / "see-vectors.csv").stdout) == pytest.approx(expected, abs=1e-6)


def test_interleaved_streams_keep_their_own_state(tmp_path):
    (tmp_path / "m.csv").write_text("Margins\n\nSTREAM;Q2;Q3;P3;P4\na;2;9;9;\nb;2;-9;;\na;2;-9;;\nb;-1,5;;;\n")
    assert scores(keenwatch("replay", tmp_path / "m.csv").stdout) == pytest.approx([3.5, 0.5, 1.25, -1.5], abs=1e-6)


def test_a_bad_cell_is_named(tmp_path):
    (tmp_path / "m.csv").write_text("stream,q2,q3,p3,p4\na,1,0,,\na,high,0,,\n")
    result = keenwatch("replay", tmp_path / "m.csv")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.endswith("m.csv, line 3: q2 is 'high', which is not a finite number\n")
