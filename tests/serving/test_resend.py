"""Stage calls that no replica answers. The responses are stand-ins, and Ray is never started."""

import asyncio

import pytest
from ray.exceptions import ActorDiedError

from keenwatch.serving import resend


class Replicas:
    """Each call meets the next outcome. None is silence."""

    def __init__(self, *outcomes):
        self.outcomes, self.sent = iter(outcomes), []

    def __call__(self):
        self.sent.append(response := asyncio.get_running_loop().create_future())
        if isinstance(outcome := next(self.outcomes), Exception):
            response.set_exception(outcome)
        elif outcome is not None:
            response.set_result(outcome)
        return response


@pytest.fixture(autouse=True)
def nodes(monkeypatch):
    nodes = [{"Alive": True}]
    monkeypatch.setattr(resend.ray, "nodes", lambda: nodes)
    monkeypatch.setattr(resend, "_lost_nodes", resend._LostNodes())
    monkeypatch.setattr(resend, "_SILENCE_S", 0.01)
    monkeypatch.setattr(resend, "_WAITS_S", (0, 0))
    return nodes


async def test_a_call_that_kills_every_replica_is_given_up():
    assert await resend.answer(Replicas(ActorDiedError(), ActorDiedError(), "scores")) == "scores"
    with pytest.raises(ActorDiedError):
        await resend.answer(Replicas(ActorDiedError(), ActorDiedError(), ActorDiedError(), "scores"))


async def test_a_stage_s_own_error_is_not_retried():
    with pytest.raises(ValueError, match="bad input"):
        await resend.answer(Replicas(ValueError("bad input"), "scores"))


async def test_a_silent_call_is_sent_again_only_once_a_node_is_lost(nodes):
    replicas = Replicas(None, "scores")
    call = asyncio.create_task(resend.answer(replicas))
    await asyncio.sleep(0.1)
    assert len(replicas.sent) == 1
    nodes.append({"Alive": False})
    assert await call == "scores"
    assert replicas.sent[0].cancelled()


async def test_the_caller_s_deadline_cancels_the_call():
    replicas = Replicas(None)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(resend.answer(replicas), 0.05)
    assert replicas.sent[0].cancelled()
