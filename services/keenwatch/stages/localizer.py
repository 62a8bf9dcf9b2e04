"""The Localizer: where in the picture, for an incident or for a kind of object."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from keenwatch.config.profile import Profile
from keenwatch.config.prompts import Proposition, sentences
from keenwatch.core.errors import InputError
from keenwatch.core.methods.boxes import Box
from keenwatch.core.methods.grounding import BOX_SCHEMA, box_extent, parse_box
from keenwatch.core.methods.heat import box_around, evidence_heat, motion_heat, moving_region
from keenwatch.core.methods.zones import overlap
from keenwatch.core.questions import Question
from keenwatch.models.engine import Detected, Detector
from keenwatch.models.on_demand import OnDemand
from keenwatch.stages.messages import DetectRequest, GenerateRequest, LocateRequest, TileRequest
from keenwatch.stages.model_access import ModelAccess
from keenwatch.stages.parcel import Parcel
from keenwatch.video.pictures import thumbnail

_BOX_TOKENS = 48
_TILES = 4  # A side.
_FAINTEST = 0.4  # Of the confidence that a find needs. A fainter one is not worth following.
_SAME_OBJECT = 0.7


class Localizer:
    def __init__(self, profile: Profile, model: ModelAccess, load_detector: Callable[[Profile], Detector]) -> None:
        self._profile = profile
        self._model = model
        self._detector = OnDemand(partial(load_detector, profile))

    async def detect(self, requests: Sequence[DetectRequest]) -> list[tuple[tuple[Box, ...], ...]]:
        detector, answers = await self._detector.get(), []
        for request in requests:
            columns = [self._columns(detector, classes) for classes in request.wanted]
            found = await detector.detect(request.picture, request.priority)
            answers.append(tuple(self._boxes(found, wanted, request.time_s) for wanted in columns))
        return answers

    async def locate(self, requests: Sequence[LocateRequest]) -> list[Box | None]:
        info, prompts = await self._model.info(), self._profile.prompts
        if info.box_units is None:
            return [await self._from_evidence(request) for request in requests]
        texts = [sentences(prompts.preamble("", tags=request.tags), prompts.locate) for request in requests]
        shots = [request.shot for request in requests]
        answers = await self._model.reasoner.generate(
            [
                GenerateRequest((Parcel.of(shot.picture),), text, _BOX_TOKENS, json_schema=BOX_SCHEMA)
                for shot, text in zip(shots, texts, strict=True)
            ]
        )
        return [
            parse_box(answer, shot.time_s, *box_extent(info.box_units, shot.picture.shape, info.cell_pixels))
            for answer, shot in zip(answers, shots, strict=True)
        ]

    def _columns(self, detector: Detector, classes: Sequence[str]) -> list[int]:
        if not (columns := [index for index, name in enumerate(detector.classes) if name in classes]):
            model = self._profile.rules.detector.model
            raise InputError(f"the detector {model} knows no {classes[0]}, only: {', '.join(detector.classes)}")
        return columns

    def _boxes(self, found: Detected, columns: Sequence[int], time_s: float) -> tuple[Box, ...]:
        """The likeliest first. A van that may be a car or a truck is surely a vehicle, and is only one."""
        chances = found.chances[:, columns].sum(1) if found.is_exclusive else found.chances[:, columns].max(1)
        boxes: list[Box] = []
        for index in np.argsort(-chances)[: np.sum(chances > _FAINTEST * self._profile.rules.detector.confidence)]:
            x1, y1, x2, y2 = found.corners[index].tolist()
            box = Box(time_s, x1, y1, x2, y2, min(float(chances[index]), 1))
            if all(overlap(box, other) < _SAME_OBJECT for other in boxes):
                boxes.append(box)
        return tuple(boxes)

    async def _from_evidence(self, request: LocateRequest) -> Box:
        """Motion finds an event better than a small model does. In a still scene, only the model can."""
        shot = request.shot
        if region := moving_region(thumbnail(shot.picture), [*map(thumbnail, shot.nearby)]):
            # Measured again within that region, so that the box does not depend on how much stillness surrounds it.
            heat = motion_heat(thumbnail(shot.picture, region), [thumbnail(other, region) for other in shot.nearby])
            return box_around(heat, shot.time_s, region)
        tiles = TileRequest(Parcel.of(shot.picture), self._question(request.tags), _TILES)
        (margins,) = await self._model.reasoner.score_tiles([tiles])
        return box_around(evidence_heat(margins), shot.time_s)

    def _question(self, tags: Sequence[str]) -> tuple[Question, ...]:
        profile = self._profile
        if not tags:
            return profile.prompts.questions(profile.propositions[profile.roles.primary[0][0]])
        known = profile.vocabulary.tags.get(tags[0])
        text = known.questions[0] if known and known.questions else profile.prompts.rule.format(rule=tags[0])
        return profile.prompts.questions(Proposition(question=text))
