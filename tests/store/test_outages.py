import asyncio
import errno
import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cameras import ALARMING, CALM, HttpCamera
from hosted import eventually, frames_of, hosted, refusal
from peers import Receiver, Subscriber, program
from scripted import ScriptedEngine, video


async def errors(host):
    return {part.name: part.error for part in (await host.client.status()).parts if part.error}


async def incident_unheard(host, camera, engine, receiver):
    """Scoring goes on through an outage, and nobody hears of what cannot be stored."""
    for level in (ALARMING, CALM):
        camera.scene.level = level
        await eventually(lambda level=level: all(abs(seen - level) < 0.25 for seen in engine.levels[-5:]))
    assert not [update for update in receiver.updates if update["kind"] == "incident"]


async def assert_nothing_was_lost(host, receiver):
    (saved,) = await eventually(lambda: [u for u in receiver.updates if u.get("change") == "clip_saved"])
    assert frames_of(await host.client.clip(saved["id"]))
    cursors = list(dict.fromkeys(update["cursor"] for update in receiver.updates))
    assert cursors == list(range(1, len(cursors) + 1))
    assert all(before.end_s == after.start_s for before, after in itertools.pairwise(await host.decisions()))
    assert not await host.log("gap")

    async def is_well():
        return not await errors(host)

    await eventually(is_well)


async def test_a_database_outage_is_a_clear_error_and_loses_nothing(tmp_path, postgres, receiver, broker):
    engine, targets = ScriptedEngine(), {"webhooks": receiver.settings, "mqtt": broker.settings}
    with HttpCamera() as camera, Subscriber(broker) as subscriber:
        async with hosted(tmp_path, engine, database=postgres.new_database(), **targets) as host:
            await host.client.add_camera("door", camera.url)
            await host.scored(5)
            postgres.stop()
            try:
                await incident_unheard(host, camera, engine, receiver)
                assert (await errors(host))["database"].startswith("the database cannot be used: ")
                assert (await refusal(host.client.cameras()))[0] == "UNAVAILABLE"
                await eventually(lambda: subscriber.latest("keenwatch/storage_problem") == b"ON")
            finally:
                await asyncio.to_thread(postgres.start)
            await assert_nothing_was_lost(host, receiver)
            await eventually(lambda: subscriber.latest("keenwatch/storage_problem") == b"OFF")
            await eventually(lambda: any(update.get("change") == "opened" for update in subscriber.updates))


def test_a_full_disk_is_a_clear_error_and_loses_nothing(tmp_path):
    """A small file system is mounted in a namespace of its own, where this module runs `fill_the_disk`."""
    mount = [program("unshare"), "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"', tmp_path]
    if subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a file system in a namespace")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([*mount, sys.executable, __file__, tmp_path], env=environment, timeout=300).returncode == 0


async def fill_the_disk(disk):
    engine, recording = ScriptedEngine(), video(disk / "file.mp4", [CALM])
    with HttpCamera() as camera, Receiver() as receiver:
        async with hosted(disk / "data", engine, webhooks=receiver.settings) as host:
            await host.client.add_camera("door", camera.url)
            await host.scored(5)
            with pytest.raises(OSError) as full:
                (disk / "ballast").write_bytes(bytes(16 * 2**20))
            assert full.value.errno == errno.ENOSPC

            async def fails(part):
                return (await errors(host)).get(part)

            assert "disk is full" in await eventually(lambda: fails("database"))
            await incident_unheard(host, camera, engine, receiver)
            assert "No space left" in await eventually(lambda: fails("evidence"))
            assert await refusal(host.client.analyze(recording)) == ("RESOURCE_EXHAUSTED", "the server's disk is full")
            (disk / "ballast").unlink()
            await assert_nothing_was_lost(host, receiver)


if __name__ == "__main__":
    asyncio.run(fill_the_disk(Path(sys.argv[1])))
