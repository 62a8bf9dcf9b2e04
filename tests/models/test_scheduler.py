import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait

from keenwatch.models import turns
from keenwatch.models.scheduler import Scheduler


async def run_after_a_wait(calls, cancel=()):
    """The batches that ran and each call's outcome, for (priority, item) calls that all wait together."""
    scheduler, release, batches = Scheduler(), threading.Event(), []

    def invert(items):
        batches.append(items)
        return [1 / item for item in items]

    hold = asyncio.create_task(scheduler.run(-1, lambda _: [release.wait()], None))
    tasks = [asyncio.create_task(scheduler.run(priority, invert, item, max_batch=2)) for priority, item in calls]
    await asyncio.sleep(0)
    for index in cancel:
        tasks[index].cancel()
        await asyncio.wait([tasks[index]])
    release.set()
    await hold
    return batches, await asyncio.gather(*tasks, return_exceptions=True)


async def test_urgent_calls_go_first_and_batch_only_with_their_equals():
    batches, results = await run_after_a_wait([(1, 1), (0, 2), (0, 4), (1, 5), (0, 8)])
    assert batches == [[2, 4], [8], [1, 5]]
    assert results == [1, 0.5, 0.25, 0.2, 0.125]


async def test_a_cancelled_call_never_runs():
    batches, _ = await run_after_a_wait([(0, 1), (0, 2)], cancel=[0])
    assert batches == [[2]]


async def test_a_failing_call_spares_its_batch():
    _, (failed, spared) = await run_after_a_wait([(0, 0), (0, 2)])
    assert isinstance(failed, ZeroDivisionError)
    assert spared == 0.5


def test_processes_take_turns_on_the_cores_and_a_killed_one_gives_its_turn_up(tmp_path, monkeypatch):
    monkeypatch.setenv(turns.VARIABLE, str(tmp_path))
    program = "from keenwatch.models.turns import *\nwith turn_on_the_cores(): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    def take_turn():
        with turns.turn_on_the_cores():
            return "had it"

    with subprocess.Popen([sys.executable, "-c", program], **pipes) as holder, ThreadPoolExecutor() as pool:
        holder.stdout.readline()
        mine = pool.submit(take_turn)
        assert wait([mine], 0.2).not_done
        holder.kill()
        assert mine.result(60) == "had it"
