import fcntl

import pytest

from keenwatch.models import turns
from peers import wait_for


def test_a_holder_that_cannot_be_killed_holds_the_others_up_only_once(tmp_path, monkeypatch):
    monkeypatch.setenv(turns.VARIABLE, str(tmp_path))
    monkeypatch.setattr(turns, "_PATIENCE_S", 0.05)
    with (tmp_path / "cores.lock").open("a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with turns.turn_on_the_cores():
            monkeypatch.setattr(turns, "_PATIENCE_S", 3600)
        with turns.turn_on_the_cores():
            assert turns._overdue.is_set()
    wait_for(lambda: not turns._overdue.is_set())
    with turns.turn_on_the_cores(), (tmp_path / "cores.lock").open("a") as other, pytest.raises(BlockingIOError):
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
