"""Settings: the command line first, then `KEENWATCH_*` variables, then the config file."""

import re
import shutil
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, ClassVar
from urllib.parse import quote

from pydantic import AfterValidator, Field, IPvAnyAddress, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from keenwatch.errors import InputError, LimitError
from keenwatch.isolation import LOOPBACK
from keenwatch.live.source import checked_name, full_url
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


def _secret(pattern: str, expected: str) -> AfterValidator:
    def check(secret: SecretStr) -> SecretStr:
        if not re.fullmatch(pattern, secret.get_secret_value()):
            raise ValueError(f"expected {expected}")
        return secret

    return AfterValidator(check)


def _from_home(folder: SecretStr) -> SecretStr:
    """Now, because Ray's processes have a temporary home of their own."""
    return SecretStr(re.sub(r"^(file://)?~(?=/|$)", lambda _: str(Path.home()), folder.get_secret_value()))


Token = Annotated[SecretStr, _secret(r"[!-~]{16,256}", "16 to 256 ASCII characters with no spaces")]
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Port = Annotated[int, Field(ge=1, le=65535)]


class ConfiguredCamera(Camera):
    url: SecretStr | None = None
    """With one, the server watches this camera. Without, these settings apply to any stream of its name."""
    username: str = ""
    password: SecretStr = SecretStr("")


class Tls(Strict):
    certificate: Path
    key: Path


class Live(Strict):
    stall_s: PositiveFloat = 10
    """A camera that sends nothing for this long is offline."""
    longest_retry_s: PositiveFloat = 30
    """Between attempts to reach a camera, a webhook or the broker."""
    max_delay_s: PositiveFloat = 4
    """A window that has waited this long for the model is dropped."""
    lease_s: PositiveFloat = 10
    """A Coordinator that is silent for this long loses its streams to the others."""
    skip_damaged: bool = True
    """Turn it off for a camera whose every frame the decoder takes for damaged."""


class Clips(Strict):
    before_s: float = Field(default=5, ge=0, le=60)
    after_s: float = Field(default=4, ge=0, le=60)
    max_s: float = Field(default=60, ge=1, le=600)
    fps: float = Field(default=5, ge=0.5, le=30)


class Retention(Strict):
    decision_days: PositiveFloat = 30
    incident_days: PositiveFloat = 365
    """Also for their evidence and the log of updates."""
    max_decisions: PositiveInt = 20_000_000
    max_evidence_bytes: PositiveInt = 20 * 2**30


class Webhook(Strict):
    url: Annotated[SecretStr, _secret(r"https?://[^\s/]\S*", "an http:// or https:// URL")]
    secret: Annotated[
        SecretStr,
        _secret(r"(whsec_)?([A-Za-z0-9+/]{4}){6,}([A-Za-z0-9+/]{2,3}=*)?", "base64, from `openssl rand -base64 32`"),
    ]


class Mqtt(Strict):
    host: str = Field(min_length=1)
    port: Port = 1883
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    tls_ca: Path | None = None
    prefix: Word = "keenwatch"
    discovery_prefix: Word = "homeassistant"


class Settings(Camera):
    """The fields of `Camera` apply here to every stream."""

    CAMERA_FIELDS: ClassVar[set[str]] = {*Camera.model_fields, "cameras"}

    profile: str | None = None
    model: str | None = None
    precision: Precision | None = None
    scorer: Scorer | None = None
    tuning: dict[str, Any] = Field({})
    """Changes to the profile, in its own shape."""
    cameras: dict[str, ConfiguredCamera] = Field({})
    """By stream name."""
    server: str | None = None
    server_ca: Path | None = None
    """The certificate to trust for `server`. It turns TLS on."""
    token: Token | None = None
    """A server demands it, and a client sends it."""
    host: IPvAnyAddress = ip_address(LOOPBACK)
    port: Port = 50051
    http_port: Port = 8080
    tls: Tls | None = None
    data: Path = Path("keenwatch-data")
    database: SecretStr | None = None
    """A URL. The default is SQLite in `data`."""
    evidence: Annotated[SecretStr, AfterValidator(_from_home)] | None = None
    """A folder or an fsspec address. The default is a folder in `data`."""
    live: Live = Live()
    clips: Clips = Clips()
    retention: Retention = Retention()
    webhooks: dict[Word, Webhook] = Field({})
    mqtt: Mqtt | None = None
    max_upload_bytes: PositiveInt = 4 * 2**30
    max_streams: PositiveInt = 128
    max_cameras: PositiveInt = 64
    max_watchers: PositiveInt = 256
    replicas: StageReplicas = StageReplicas()

    @property
    def uploads(self) -> Path:
        return self.data.absolute() / "uploads"

    @property
    def database_file(self) -> Path:
        return self.data.absolute() / "keenwatch.db"

    @property
    def evidence_folder(self) -> Path:
        return self.data.absolute() / "evidence"

    @property
    def database_url(self) -> str:
        return self.database.get_secret_value() if self.database else f"sqlite:///{quote(str(self.database_file))}"

    @property
    def evidence_url(self) -> str:
        return self.evidence.get_secret_value() if self.evidence else str(self.evidence_folder)

    def camera_urls(self) -> dict[str, str]:
        """Of the cameras to watch, with their credentials."""
        urls = {}
        for name, own in self.cameras.items():
            if own.url is not None:
                try:
                    url = full_url(own.url.get_secret_value(), own.username, own.password.get_secret_value())
                    urls[checked_name(name)] = url
                except InputError as error:
                    raise InputError(f"cameras.{name}: {error}") from None
        if len(urls) > self.max_cameras:
            raise LimitError(f"the config has more cameras than max_cameras, which is {self.max_cameras}")
        return urls

    def camera(self, stream: str) -> Camera:
        own = self.cameras.get(stream)
        return self.overlaid(own.model_dump(include=set(Camera.model_fields), exclude_unset=True) if own else {})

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
    try:
        variables = EnvSettingsSource(_Environment)()
    except SettingsError as error:
        raise InputError(f"a KEENWATCH_ variable that holds several values must be JSON: {error}") from None
    # A target in the file may leave its secret to a variable.
    secrets = {name: variables[name] for name in variables.keys() & values.keys() & {"webhooks", "mqtt", "tls"}}
    validated(Settings, merged(values, secrets, remove=False), str(config))
    values = merged(values, variables, remove=False)
    return validated(Settings, merged(values, _given(options), remove=False), "settings")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _profile_for_hardware() -> str:
    if shutil.which("nvidia-smi"):  # Spares machines without a GPU the import of torch.
        import torch

        if torch.cuda.is_available() and torch.cuda.get_device_properties(0).total_memory >= _GPU_PROFILE_BYTES:
            return "gpu"
    return "cpu"
