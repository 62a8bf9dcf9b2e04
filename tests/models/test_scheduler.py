import asyncio
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

from hosted import eventually
from keenwatch.models import turns
from keenwatch.models.scheduler import Scheduler
from keenwatch.models.tickets import QueueTicket, holding


async def run_after_a_wait(calls, cancel=(), max_batch=2):
    """The batches that ran and each outcome, for (priority, item, ticket if any) calls that all wait together."""
    scheduler, release, batches = Scheduler(), threading.Event(), []

    def invert(items):
        batches.append(items)
        return [1 / item for item in items]

    async def call(priority, item, ticket=None):
        with holding(ticket or QueueTicket()):
            return await scheduler.run(priority, invert, item, max_batch)

    hold = asyncio.create_task(scheduler.run(-1, lambda _: [release.wait()], None))
    tasks = [asyncio.create_task(call(*arguments)) for arguments in calls]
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


async def test_equals_go_in_the_order_of_their_claims():
    calls = [(1, 1), (1, 2, QueueTicket(since_s=20)), (1, 3, QueueTicket(since_s=10)), (0, 4)]
    assert (await run_after_a_wait(calls, max_batch=1))[0] == [[4], [3], [2], [1]]


async def test_a_decision_that_is_under_way_is_finished_before_more_urgent_work():
    begun = QueueTicket(since_s=20)
    calls = [(1, 1, begun), (1, 2, begun), (0, 3, QueueTicket(since_s=10))]
    scheduler, ran, release = Scheduler(), [], threading.Event()

    async def call(priority, item, ticket):
        with holding(ticket):
            await scheduler.run(priority, lambda items: [(ran.extend(items), release.wait())], item)

    first = asyncio.create_task(call(*calls[0]))
    await eventually(lambda: ran)
    rest = [asyncio.create_task(call(*arguments)) for arguments in reversed(calls[1:])]
    await asyncio.sleep(0)
    release.set()
    await asyncio.gather(first, *rest)
    assert ran == [1, 2, 3]


async def test_no_client_goes_twice_running_while_another_waits_but_cameras_do():
    clients = ["flood"] * 4 + ["other", "", ""]
    batches, _ = await run_after_a_wait([(1, n, QueueTicket(each)) for n, each in enumerate(clients, 1)], max_batch=1)
    assert batches == [[1], [5], [2], [6], [3], [7], [4]]
    batches, _ = await run_after_a_wait(
        [(1, n, QueueTicket(each)) for n, each in enumerate(["", "", "other"], 1)], (), 1
    )
    assert batches == [[1], [2], [3]]


async def test_a_lapsed_call_never_runs_and_only_the_first_in_line_is_told_that_it_was_next():
    tickets = [QueueTicket(lapses_s=time.time() + patience_s) for patience_s in (-1, -1, 600)]
    batches, results = await run_after_a_wait([(1, n, ticket) for n, ticket in enumerate(tickets, 2)])
    assert (batches, results) == ([[4]], [None, None, 0.25])
    assert [ticket.lapse and ticket.lapse.was_next for ticket in tickets] == [True, False, None]


async def test_work_that_has_begun_does_not_lapse(monkeypatch):
    scheduler, ticket, steps = Scheduler(), QueueTicket(lapses_s=time.time() + 600), []
    with holding(ticket):
        steps.append(await scheduler.run(1, list, "first"))
        monkeypatch.setattr(time, "time", lambda: 1e12)
        steps.append(await scheduler.run(1, list, "second"))
    assert steps == ["first", "second"]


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
