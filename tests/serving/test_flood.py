"""Real Ray, with scripted stages that hold four live streams. One client pushes twenty."""

import asyncio
import re

from hosted import assert_tiled
from keenwatch_client import AsyncClient, Frame, channel
from keenwatch_client.v1 import keenwatch_pb2 as pb
from processes import scripted_serving
from scripted import picture

SETTINGS = {"tuning": {"window": {"every_s": 1, "spacing_s": 1}}, "live": {"max_delay_s": 2}}
FLOOD, SECONDS = 20, 20


async def scored_windows(client, name):
    async def frames():
        for index in range(2 * SECONDS):
            yield Frame(index / 2, picture(-3, index))
            await asyncio.sleep(0.5)

    events = client.frame_events(name, frames(), live=True, scores_only=True)
    decisions = [event.decision async for event in events if event.HasField("decision")]
    assert_tiled(decisions)
    return sum(decision.status == pb.Decision.STATUS_SCORED for decision in decisions)


async def test_a_client_with_many_streams_leaves_another_its_share_and_stale_windows_are_no_errors(
    tmp_path, monkeypatch
):
    # Clients in one process would share a connection.
    monkeypatch.setattr(channel, "_OPTIONS", [*channel._OPTIONS, ("grpc.use_local_subchannel_pool", 1)])
    with scripted_serving(tmp_path, SETTINGS, glance_s=0.25, one_at_a_time=True) as server:
        async with AsyncClient(server.address) as flooding, AsyncClient(server.address) as modest:
            flood = [scored_windows(flooding, f"flood-{index}") for index in range(FLOOD)]
            alone, *each = await asyncio.gather(scored_windows(modest, "door"), *flood)
            metrics = await modest.metrics()

    def total(name):
        return sum(map(float, re.findall(rf"^keenwatch_{name}\S* (\S+)$", metrics, re.MULTILINE)))

    assert alone > 2 * max(each) and min(each) >= 2
    assert total("stage_errors_total") == 0
    # A window that lapsed made a call to the Encoder, and has no score.
    assert total('stage_seconds_count.*"match"') > alone + sum(each)
