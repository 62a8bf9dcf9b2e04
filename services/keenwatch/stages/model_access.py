"""How the Localizer and the Describer reach a model: the scoring one, or one of their own."""

from keenwatch.models.engine import ModelInfo
from keenwatch.stages.reasoner import Reasoner


class ModelAccess:
    def __init__(self, reasoner: Reasoner) -> None:
        self.reasoner = reasoner
        self._info: ModelInfo | None = None

    async def info(self) -> ModelInfo:
        if self._info is None:
            (self._info,) = await self.reasoner.info(["scoring"])
        return self._info
