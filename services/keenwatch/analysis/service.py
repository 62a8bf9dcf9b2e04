"""What the API offers, whoever hosts it: the Coordinator on Ray, or `keenwatch analyze` in its own process."""

import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from keenwatch.analysis.recordings.recording import analyze_recording
from keenwatch.analysis.rules.trial import try_rule
from keenwatch.analysis.session import Session
from keenwatch.analysis.sources import pushed_samples
from keenwatch.analysis.spec import StreamSpec
from keenwatch.config.calibrations import known_baselines
from keenwatch.config.profile import Profile
from keenwatch.config.settings import Settings
from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.limits import MAX_FRAME_SIDE, MAX_MESSAGE_BYTES, MAX_STREAM_NAME
from keenwatch.core.methods.boxes import Box
from keenwatch.core.modes import Mode
from keenwatch.core.stream_state import StreamState
from keenwatch.core.telemetry.stages import measured
from keenwatch.stages.building import Stages
from keenwatch.video.pictures import Picture, without_regions
from keenwatch_client.results import enum_word
from keenwatch_client.v1 import keenwatch_pb2 as pb


class Service:
    def __init__(self, settings: Settings, profile: Profile, stages: Stages) -> None:
        self._settings = settings
        self.profile = profile
        self.stages = Stages(**{name: measured(name.title(), stage) for name, stage in vars(stages).items()})

    async def info(self) -> pb.GetInfoResponse:
        settings, profile = self._settings, self.profile
        (model,) = await self.stages.reasoner.info(["scoring"])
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

    def spec(self, options: pb.StreamOptions, mode: Mode, client: str = "") -> StreamSpec:
        """Raises if the options cannot be used."""
        if not options.stream:
            raise InputError("the first message needs options.stream")
        if len(options.stream) > MAX_STREAM_NAME:
            raise LimitError(f"the stream's name is past the limit of {MAX_STREAM_NAME} characters")
        profile = self.profile
        if options.scorer in (pb.SCORER_PROPOSITIONS, pb.SCORER_CAPTIONS):
            profile = profile.model_copy(update={"scorer": enum_word(options, "scorer")})
        if profile.scorer == "captions" and mode is not Mode.FILE:
            raise InputError("the caption scorer sees 5 s ahead, so it takes recordings only")
        camera = self._settings.camera(options.stream).with_options(options)
        profile.check_rules(camera)
        has_moments = options.moments or self._settings.search.days > 0
        return StreamSpec(options.stream, mode, profile, camera, options.scores_only, client, has_moments=has_moments)

    def known_objects(self) -> Sequence[str]:
        """What a rule's `object` may be: the groups, and then the detector's classes."""
        return self.profile.rules.detector.objects

    async def try_rule(self, spec: StreamSpec, name: str, picture: Picture) -> tuple[float, Sequence[Box]]:
        """The rule's score on this picture alone, and the boxes of the objects that count. Above 0 it would alarm."""
        return await try_rule(spec, self.stages, name, without_regions(picture, spec.camera.ignore))

    def session(self, spec: StreamSpec, state: StreamState | None = None) -> Session:
        return Session(spec, self.stages, self._settings.live.max_delay_s, state or StreamState())

    def recording(self, options: pb.StreamOptions, path: Path) -> AsyncGenerator[pb.Event, None]:
        """A file's events, for a host with no store."""
        session = self.session(self.spec(options, Mode.FILE))
        return session.sink.events(partial(analyze_recording, session, path))

    def frames(self, options: pb.StreamOptions, batches: AsyncIterator[bytes]) -> AsyncGenerator[pb.Event, None]:
        """The same for pushed frames."""
        session = self.session(self.spec(options, Mode.pushed(options)))
        return session.sink.events(partial(session.run, pushed_samples(session.spec, batches)))
