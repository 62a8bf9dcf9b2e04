import asyncio
import time

from keenwatch.core.priorities import Priority
from keenwatch.models.admission import Admission
from keenwatch.models.tickets import QueueTicket, holding


async def test_the_urgent_go_first_and_the_stale_and_the_cancelled_never_run():
    admission, ran = Admission(1), []

    async def work(name, priority, ticket):
        with holding(ticket):
            async with admission.place(priority):
                ran.append(name)

    stale = QueueTicket(lapses_s=time.time() - 1)
    waiting = {
        "review": (Priority.REVIEW, QueueTicket()),
        "newer": (Priority.SCORING, QueueTicket(since_s=2)),
        "older": (Priority.SCORING, QueueTicket(since_s=1)),
        "stale": (Priority.SCORING, stale),
        "cancelled": (Priority.INCIDENT, QueueTicket()),
    }
    async with admission.place(Priority.SCORING):
        tasks = [asyncio.create_task(work(name, *rest)) for name, rest in waiting.items()]
        await asyncio.sleep(0)
        tasks[-1].cancel()
    await asyncio.wait(tasks)
    await work("later", Priority.RECORDING, QueueTicket())
    assert ran == ["older", "newer", "review", "later"] and stale.lapse.was_next
