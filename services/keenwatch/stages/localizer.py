"""The Localizer: where in the picture."""

from collections.abc import Sequence

from keenwatch.methods.boxes import Box
from keenwatch.methods.grounding import BOX_SCHEMA, box_extent, parse_box
from keenwatch.models.engine import Prompt
from keenwatch.profiles.prompts import sentences
from keenwatch.profiles.schema import Profile
from keenwatch.stages.messages import LocateRequest
from keenwatch.stages.sight import Sight

_BOX_TOKENS = 48


class Localizer:
    def __init__(self, profile: Profile, sight: Sight) -> None:
        self._profile = profile
        self._sight = sight

    async def locate(self, requests: Sequence[LocateRequest]) -> list[Box | None]:
        info, prompts = await self._sight.info(), self._profile.prompts
        images = await self._sight.embed([request.shot for request in requests])
        if info.box_units is None:
            return [await self._from_evidence(request, image) for request, image in zip(requests, images, strict=True)]
        answers = await self._sight.reasoner.generate(
            [
                Prompt(
                    (image,), sentences(prompts.preamble("", tags=r.tags), prompts.locate), _BOX_TOKENS, "", BOX_SCHEMA
                )
                for r, image in zip(requests, images, strict=True)
            ]
        )
        return [
            parse_box(answer, r.shot.time_s, *box_extent(info.box_units, image.rows, image.columns, info.cell_pixels))
            for answer, r, image in zip(answers, requests, images, strict=True)
        ]
