"""Run the localizer alone on given frames, with no gate, as TIoU asks."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from keenwatch.analysis.recordings.rewind import Rewind
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.settings import load_settings
from keenwatch.core.errors import InputError
from keenwatch.core.methods.boxes import Box
from keenwatch.core.modes import Mode
from keenwatch.stages.building import Stages, language_stages
from keenwatch.stages.fitting import fit
from keenwatch.stages.messages import LocateRequest

_BATCH = 16


def locate_annotated(
    requests: Sequence[tuple[Path, Sequence[float], Sequence[str]]], profile: str | None, model: str | None
) -> list[list[Box | None]]:
    """For each video, its times and its tags: a box for each time."""
    settings = load_settings(profile=profile, model=model)
    resolved, seats = fit(settings)
    stages = language_stages(resolved, seats)

    async def locate_all() -> list[list[Box | None]]:
        return [
            await locate_frames(
                StreamSpec(str(path), Mode.FILE, resolved, settings.camera(str(path))), stages, times, tags
            )
            for path, times, tags in requests
        ]

    return asyncio.run(locate_all())


async def locate_frames(
    spec: StreamSpec, stages: Stages, times: Sequence[float], tags: Sequence[str]
) -> list[Box | None]:
    boxes: list[Box | None] = []
    try:
        with Rewind(spec, Path(spec.name)) as rewind:
            for start in range(0, len(times), _BATCH):
                shots = await rewind.shots(times[start : start + _BATCH], nearby=True)
                boxes += await stages.localizer.locate([LocateRequest(shot, tuple(tags)) for shot in shots])
    except InputError as error:
        raise InputError(f"{spec.name}: {error}") from error
    return boxes
