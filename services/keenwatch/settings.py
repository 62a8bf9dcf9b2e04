"""Settings: the command line first, then `KEENWATCH_*` variables, then the config file."""

import shutil
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveInt
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from keenwatch.errors import InputError
from keenwatch.models.engine import Precision
from keenwatch.profiles.calibrations import known_baselines
from keenwatch.profiles.camera import Camera, Strict, validated
from keenwatch.profiles.loading import load_profile, merged, read_yaml
from keenwatch.profiles.schema import Profile, Scorer

_GPU_PROFILE_BYTES = 23e9  # Qwen3.5-9B's weights take 19 GB.


class Replicas(Strict):
    count: PositiveInt = 1
    cpus: NonNegativeFloat = 0
    """Reserved for each replica. At 0, stages share the machine's cores."""
    gpus: NonNegativeFloat | None = None


class StageReplicas(Strict):
    coordinator: Replicas = Replicas()
    encoder: Replicas = Replicas()
    reasoner: Replicas = Replicas()
    localizer: Replicas = Replicas()
    describer: Replicas = Replicas()


class Settings(Camera):
    """The fields of `Camera` apply here to every stream."""

    CAMERA_FIELDS: ClassVar[set[str]] = {*Camera.model_fields, "cameras"}

    profile: str | None = None
    model: str | None = None
    precision: Precision | None = None
    scorer: Scorer | None = None
    tuning: dict[str, Any] = Field({})
    """Changes to the profile, in its own shape."""
    cameras: dict[str, Camera] = Field({})
    """By stream name."""
    server: str | None = None
    port: int = Field(50051, ge=1, le=65535)
    http_port: int = Field(8080, ge=1, le=65535)
    data: Path = Path("keenwatch-data")
    max_upload_bytes: PositiveInt = 4 * 2**30
    max_streams: PositiveInt = 128
    replicas: StageReplicas = StageReplicas()

    @property
    def uploads(self) -> Path:
        return self.data.absolute() / "uploads"

    def camera(self, stream: str) -> Camera:
        own = self.cameras.get(stream)
        return self.overlaid(own.model_dump(exclude_unset=True) if own else {})

    def resolved_profile(self) -> Profile:
        """Also checks each camera against it, so that a mistake shows before any model loads."""
        models = {"scoring": self.model, "precision": self.precision}
        chosen = {"models": _given(models), **_given({"scorer": self.scorer})}
        profile = load_profile(self.profile or _profile_for_hardware(), self.tuning, chosen)
        for camera in map(self.camera, ["", *self.cameras]):
            profile.propositions_for(camera)
            known_baselines(profile.models.scoring, camera.calibration)
        return profile


class _Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KEENWATCH_", env_nested_delimiter="__", env_ignore_empty=True)


def load_settings(config: Path | None = None, **options: Any) -> Settings:
    values = read_yaml(config) if config else {}
    values = _given(values)  # A heading with nothing under it.
    validated(Settings, values, str(config))
    try:
        values = merged(values, EnvSettingsSource(_Environment)(), remove=False)
    except SettingsError as error:
        raise InputError(f"a KEENWATCH_ variable that holds several values must be JSON: {error}") from None
    return validated(Settings, merged(values, _given(options), remove=False), "settings")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _profile_for_hardware() -> str:
    if shutil.which("nvidia-smi"):  # Spares machines without a GPU the import of torch.
        import torch

        if torch.cuda.is_available() and torch.cuda.get_device_properties(0).total_memory >= _GPU_PROFILE_BYTES:
            return "gpu"
    return "cpu"
