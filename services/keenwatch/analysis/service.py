"""What the API offers, whoever hosts it: the Coordinator on Ray, or `keenwatch analyze` in its own process."""

import hashlib
from collections.abc import AsyncGenerator, AsyncIterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

from keenwatch.analysis.job import Job, Work
from keenwatch.analysis.pushed import analyze_frames
from keenwatch.analysis.recordings.recording import analyze_recording
from keenwatch.config.calibrations import known_baselines
from keenwatch.config.profile import Profile
from keenwatch.config.settings import Settings
from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.limits import MAX_FRAME_SIDE, MAX_MESSAGE_BYTES, MAX_STREAM_NAME
from keenwatch.core.telemetry.stages import measured
from keenwatch.stages.building import Stages
from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb


class Service:
    def __init__(self, settings: Settings, profile: Profile, stages: Stages) -> None:
        self._settings = settings
        self._profile = profile
        self._stages = Stages(**{name: measured(name.title(), stage) for name, stage in vars(stages).items()})

    async def info(self) -> pb.GetInfoResponse:
        settings, profile = self._settings, self._profile
        (model,) = await self._stages.reasoner.info(["scoring"])
        calibrations = [
            known_baselines(profile.models.scoring, settings.camera(name).calibration)
            for name in ("", *settings.cameras)
        ]
        inputs = (version("keenwatch"), profile, settings.model_dump(include=settings.CAMERA_FIELDS), calibrations)
        return pb.GetInfoResponse(
            version=version("keenwatch"),
            profile=profile.name,
            model=model.name,
            device=model.device,
            precision=model.precision,
            propositions=profile.margin_names,
            decision_every_s=profile.window.every_s,
            sample_every_s=1 / profile.sampling.per_second,
            max_pixels=profile.sampling.max_pixels,
            limits=pb.Limits(
                max_frame_side=MAX_FRAME_SIDE,
                max_message_bytes=MAX_MESSAGE_BYTES,
                max_upload_bytes=settings.max_upload_bytes,
                max_streams=settings.max_streams,
                max_cameras=settings.max_cameras,
                max_watchers=settings.max_watchers,
            ),
            fingerprint=hashlib.sha256(repr(inputs).encode()).hexdigest()[:16],
        )

    def job(self, options: pb.StreamOptions, client: str = "") -> Job:
        if not options.stream:
            raise InputError("the first message needs options.stream")
        if len(options.stream) > MAX_STREAM_NAME:
            raise LimitError(f"the stream's name is past the limit of {MAX_STREAM_NAME} characters")
        profile = self._profile
        if options.scorer in (pb.SCORER_PROPOSITIONS, pb.SCORER_CAPTIONS):
            profile = profile.model_copy(update={"scorer": enum_word(options, "scorer")})
        camera = self._settings.camera(options.stream).with_options(options)
        live = options.live if options.HasField("live") else None
        return Job(options.stream, profile, camera, self._stages, options.scores_only, live, client=client)

    @staticmethod
    def recording(job: Job, path: Path) -> AsyncGenerator[pb.Event, None]:
        return job.events(partial(analyze_recording, path=path))

    def frames(self, job: Job, batches: AsyncIterator[bytes]) -> AsyncGenerator[pb.Event, None]:
        return job.events(self.frames_work(job, batches))

    def frames_work(self, job: Job, batches: AsyncIterator[bytes]) -> Work:
        if job.profile.scorer == "captions":
            raise InputError("the caption scorer sees 5 s ahead, so it takes recordings only")
        return partial(analyze_frames, batches=batches, max_delay_s=self._settings.live.max_delay_s)
