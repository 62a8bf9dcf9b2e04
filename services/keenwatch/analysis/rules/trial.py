"""One rule on one picture, with no history."""

from dataclasses import replace

from keenwatch.analysis.rules.judge import RuleJudge
from keenwatch.analysis.rules.scene import Scene
from keenwatch.analysis.scoring.scorer import Scorer
from keenwatch.analysis.spec import StreamSpec
from keenwatch.analysis.windows import Window
from keenwatch.core.errors import NotFoundError
from keenwatch.core.methods.boxes import Box
from keenwatch.core.modes import Mode
from keenwatch.core.priorities import Priority
from keenwatch.core.stream_state import StreamState
from keenwatch.stages.building import Stages
from keenwatch.video.pictures import Picture, within
from keenwatch.video.sampler import Sample


async def try_rule(
    spec: StreamSpec, stages: Stages, name: str, picture: Picture, time_s: float = 0
) -> tuple[float, tuple[Box, ...]]:
    """Its score, whatever its `during` and `for_s`, and the boxes of the objects that count."""
    if name not in spec.camera.rules:
        raise NotFoundError(f"there is no rule named {name}")
    rules = {name: spec.camera.rules[name].model_copy(update={"during": "", "for_s": 0})}
    spec = replace(spec, mode=Mode.FILE, camera=spec.camera.model_copy(update={"rules": rules}))
    sample = Sample(0, time_s, 0, within(picture, spec.profile.sampling.max_pixels))
    window = Window(time_s, time_s, (sample,) * spec.profile.window.frames, (sample, sample), picture)
    if spec.profile.asks_with_questions(rules[name]):
        scorer = Scorer(spec, stages, StreamState())
        return (await scorer.score(window, Priority.REVIEW)).scores[name], ()
    count = (await RuleJudge(spec, stages, StreamState()).count(rules, Scene(window, Priority.REVIEW)))[name]
    return count.margin, count.boxes
