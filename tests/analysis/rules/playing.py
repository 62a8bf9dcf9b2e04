"""Play frames through a session, on a clock that the test controls."""

from dataclasses import dataclass, replace

from keenwatch.analysis.events import IncidentChange
from keenwatch.analysis.scoring.scored import Scored
from keenwatch.core.modes import Mode
from keenwatch.core.stream_state import StreamState
from keenwatch.core.threads import each_in_thread
from keenwatch.video.reader import Frame
from keenwatch_client.v1 import keenwatch_pb2 as pb

PATIENT = {"live": {"max_delay_s": 600}}


@dataclass
class Run:
    windows: list
    incidents: list
    state: StreamState
    """After the last decision."""

    def opened(self, rule):
        return [incident.episode.opened_s for incident in self.incidents if incident.rule == rule]

    def alarms(self, rule):
        return [window.scores[rule] > 0 for window in self.windows]


def each_window(images, start_s=0):
    """One picture for each decision, 2 s apart."""
    shown = enumerate([images[0], *images])
    return [Frame(index, start_s + 2 * index, 0, lambda _, image=image: image) for index, image in shown]


async def play(host, frames, state=None, *, mode=Mode.FILE, reviews=False, arrived_s=None, **options):
    spec = host.spec(pb.StreamOptions(stream="door", scores_only=not reviews, **options), mode)
    session, events, states = host.session(spec, state), [], []

    def hear(event):
        events.append(event)
        if isinstance(event, Scored):
            states.append(session.snapshot())

    samples = (sample for sample in spec.sampler().over(frames) if not sample.last)
    if arrived_s:
        samples = (replace(sample, arrived_s=arrived_s + sample.time_s) for sample in samples)
    async for _ in session.sink.events(lambda: session.run(each_in_thread(samples), on_event=hear)):
        pass
    return Run(
        [event for event in events if isinstance(event, Scored)],
        [event.incident for event in events if isinstance(event, IncidentChange) and event.change == "opened"],
        states[-1],
    )
