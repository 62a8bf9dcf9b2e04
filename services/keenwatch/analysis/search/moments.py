"""Turn a stream's windows into moments. The glance has already embedded them, so no model runs here."""

from keenwatch.analysis.scoring.scored import Scored
from keenwatch.analysis.search.embedding import blended, to_bytes
from keenwatch.video.pictures import small_jpeg
from keenwatch_client.v1 import keenwatch_pb2 as pb


class MomentCutter:
    """A moment lasts for as long as its window's answer is reused, so it is given out only once it has ended."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._current: pb.Moment | None = None

    def step(self, scored: Scored) -> pb.Moment | None:
        window, glanced = scored.window, scored.glanced
        if scored.reused and self._current and self._current.end_s == window.start_s:
            self._current.end_s = window.end_s
            return None
        ended = self.finish()
        if glanced.sight:
            self._current = pb.Moment(
                start_s=window.start_s,
                end_s=window.end_s,
                model=self._model,
                embeddings=[to_bytes(blended(sight.match.embedding)) for sight in glanced.sights],
                jpeg=small_jpeg(glanced.sight.focus.sample.picture),
            )
        return ended

    def finish(self) -> pb.Moment | None:
        ended, self._current = self._current, None
        return ended
