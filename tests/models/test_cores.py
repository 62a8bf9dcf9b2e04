import fcntl

import pytest
import torch

from keenwatch.core.priorities import Priority
from keenwatch.models import turns
from keenwatch.models.cores import Cores


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def test_steps_take_all_the_cores_in_turn_until_a_live_one_comes(tmp_path, monkeypatch, four_threads):
    monkeypatch.setenv(turns.VARIABLE, str(tmp_path))
    cores = Cores()
    with cores(Priority.REVIEW), (tmp_path / "cores.lock").open("a") as other:
        with pytest.raises(BlockingIOError):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for priority in (Priority.SCORING, Priority.RECORDING):
            with cores(priority):
                assert torch.get_num_threads() == 2
            assert torch.get_num_threads() == 4


def test_cores_that_the_user_has_shared_out_are_left_alone(monkeypatch, four_threads):
    monkeypatch.delenv(turns.VARIABLE, raising=False)
    with Cores()(Priority.SCORING):
        assert torch.get_num_threads() == 4
