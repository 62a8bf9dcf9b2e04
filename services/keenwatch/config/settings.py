"""Settings: the command line first, then `KEENWATCH_*` variables, then the config file."""

import os
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, ClassVar
from urllib.parse import quote

from pydantic import AfterValidator, Field, IPvAnyAddress, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from keenwatch.config.calibrations import known_baselines
from keenwatch.config.camera import Camera
from keenwatch.config.camera_urls import checked_name, full_url
from keenwatch.config.loading import load_profile, merged
from keenwatch.config.model_server import ModelServer
from keenwatch.config.notify import Notify
from keenwatch.config.profile import Device, Profile, Scorer
from keenwatch.config.replicas import StageReplicas
from keenwatch.config.strict import Port, Strict, UserPath, matching, validated, web_address
from keenwatch.config.targets import Mqtt, TargetName, Webhook
from keenwatch.config.yaml_file import read_yaml
from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.isolation import LOOPBACK, from_home
from keenwatch.core.precision import Precision

_WITH_SECRETS = {"notify", "webhooks", "mqtt", "tls", "reviewer"}


def _from_home(folder: SecretStr) -> SecretStr:
    return SecretStr(from_home(folder.get_secret_value()))


def _folders_from_home(value: Any) -> Any:
    """Any model in a profile may be a folder."""
    if isinstance(value, dict):
        return {name: _folders_from_home(inner) for name, inner in value.items()}
    return from_home(value) if isinstance(value, str) else value


Token = Annotated[SecretStr, matching(r"[!-~]{16,256}", "16 to 256 ASCII characters with no spaces")]


class ConfiguredCamera(Camera):
    url: SecretStr | None = None
    """With one, the server watches this camera. Without, these settings apply to any stream of its name."""
    username: str = ""
    """For the camera. It may be in `url` instead."""
    password: SecretStr = SecretStr("")
    """For the camera, as it is: unlike one in `url`, it needs no percent-encoding."""


class Tls(Strict):
    certificate: UserPath
    """A PEM file with the server's certificate and its chain, read at start."""
    key: UserPath
    """A PEM file with the certificate's unencrypted key."""


class Live(Strict):
    stall_s: PositiveFloat = 10
    """A camera that sends nothing for this long is offline."""
    longest_retry_s: PositiveFloat = 30
    """The longest wait between attempts to reach a camera, a webhook or the broker."""
    max_delay_s: PositiveFloat = 4
    """A window that has waited this long for the model is dropped."""
    stuck_s: PositiveFloat = 15
    """A stage that has work and makes no progress for this long is reported, and its replica is replaced."""
    idle_s: PositiveFloat = 60
    """A call whose client sends nothing, or reads nothing, for this long is ended."""
    lease_s: PositiveFloat = 10
    """A Coordinator that is silent for this long loses its streams to the others."""
    resume_s: PositiveFloat = 60
    """How long a stream without an owner keeps its state and its open incident."""
    skip_damaged: bool = True
    """After a damaged frame, score nothing until a keyframe. Turn it off if a camera never gives a whole picture."""


class Clips(Strict):
    before_s: float = Field(default=5, ge=0, le=60)
    """How much of the time before an incident its clip shows."""
    after_s: float = Field(default=4, ge=0, le=60)
    """How much of the time after an incident its clip shows."""
    max_s: float = Field(default=60, ge=1, le=600)
    """The longest clip, counted from its start."""
    fps: float = Field(default=5, ge=0.5, le=30)
    """The most frames a second. Clips of pushed frames hold only the sampled ones."""


class Retention(Strict):
    decision_days: PositiveFloat = 30
    """How long decisions are kept."""
    incident_days: PositiveFloat = 365
    """How long closed incidents, their evidence and the log of updates are kept."""
    max_decisions: PositiveInt = 20_000_000
    """Past this many, the oldest decisions go. The default is about 5 GB in SQLite, or 30 days of 15 cameras."""
    max_evidence_bytes: PositiveInt = 20 * 2**30
    """Past this size, the oldest snapshots and clips go. An incident outlives its files."""


class Search(Strict):
    days: float = Field(default=0, ge=0)
    """How long ordinary moments are kept, each as an embedding and a small picture. With 0, only incidents are."""
    max_bytes: PositiveInt = 6 * 2**30
    """Past this size, the oldest ordinary moments go. The default holds a million, or 2 days of 10 busy cameras."""


class Settings(Camera):
    """The fields of `Camera` apply here to every stream."""

    CAMERA_FIELDS: ClassVar[set[str]] = {*Camera.model_fields, "cameras"}

    profile: str | None = None
    """A profile's name or a YAML file. The default is `gpu` with a card that it fits and no `reviewer`, else `cpu`."""
    model: Annotated[str, AfterValidator(from_home)] | None = None
    """A hub name or a folder, in place of the profile's model."""
    device: Device | None = None
    """`cpu`, `cuda` or `auto`, the best that works. The default is `cpu` for that profile, and `auto` for the rest."""
    precision: Precision | None = None
    """By default `int8` for the `cpu` models on x86, else `bfloat16` where the hardware has it, else `float32`. With
    vLLM it may be `fp8`."""
    reviewer: ModelServer | None = None
    """A model server that reviews incidents, in place of the profile's model. It is sent their frames."""
    scorer: Scorer | None = None
    """`propositions` or `captions`, in place of the profile's."""
    tuning: Annotated[dict[str, Any], AfterValidator(_folders_from_home)] = Field({})
    """Changes to the profile, in its own shape."""
    cameras: dict[str, ConfiguredCamera] = Field({})
    """Cameras to watch, and settings for single streams, by name. For `analyze`, a name is the path as given."""
    server: str | None = None
    """The server that commands talk to, as `HOST:PORT` or `tls://HOST:PORT`. `analyze` sends its videos there."""
    server_ca: UserPath | None = None
    """The certificate to trust for `server`. It turns TLS on."""
    token: Token | None = None
    """16 to 256 characters. A server demands it on gRPC and HTTP, and a client sends it."""
    host: IPvAnyAddress = ip_address(LOOPBACK)
    """The IP address that gRPC and the console listen on. Any but loopback needs a token."""
    port: Port = 50051
    """The gRPC port."""
    http_port: Port = 8080
    """The port of the console and `/metrics`."""
    tls: Tls | None = None
    """Turns TLS on for both ports."""
    data: UserPath = Path("keenwatch-data")
    """The server's own folder. A second server on it is refused."""
    database: SecretStr | None = None
    """`postgresql://USER:PASSWORD@HOST/NAME`. The default is SQLite in `data`, which serves one node only."""
    evidence: Annotated[SecretStr, AfterValidator(_from_home)] | None = None
    """For snapshots and clips: a folder, or an fsspec address such as `s3://bucket/x`. The default is in `data`."""
    evidence_is_shared: bool = False
    """Says that every node of the cluster mounts the same `evidence` folder at the same path."""
    ray_address: str | None = None
    """`HOST:PORT` of a Ray cluster for `serve` to join. By default it starts a Ray of its own, on loopback."""
    live: Live = Live()
    """How cameras are watched."""
    clips: Clips = Clips()
    """The video that is kept of each incident."""
    retention: Retention = Retention()
    """How long things are kept."""
    search: Search = Search()
    """What is kept so that it can be [found by meaning](search.md)."""
    public_url: Annotated[str, AfterValidator(web_address)] | None = None
    """Where people open the console, for the links in alerts. The default is the console's own address."""
    notify: dict[TargetName, Notify] = Field({})
    """Phones, chats and mailboxes that get one message for each event, each under a name of your choice."""
    webhooks: dict[TargetName, Webhook] = Field({})
    """Addresses that get every update, each under a name of your choice."""
    mqtt: Mqtt | None = None
    """A broker that gets every update, with discovery for Home Assistant."""
    max_upload_bytes: PositiveInt = 4 * 2**30
    """The largest recording that a client may send."""
    max_streams: PositiveInt = 128
    """The most pushed streams and uploads that one Coordinator takes at once."""
    max_cameras: PositiveInt = 64
    """The most cameras that can be added."""
    max_watchers: PositiveInt = 256
    """The most `Watch` calls that one Coordinator takes at once."""
    replicas: StageReplicas = StageReplicas()
    """How many replicas each stage has, and what they reserve."""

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
        """Whatever the hardware. It also checks each camera, so that a mistake shows before any model loads."""
        models = _given({"scoring": self.model, "precision": self.precision, "device": self.device})
        models |= {"smaller": None} if self.model else {}
        chosen = {"models": models, **_given({"scorer": self.scorer})}
        profile = load_profile(self.profile or "cpu", self.tuning, chosen, reviewer=self.reviewer)
        for camera in map(self.camera, ["", *self.cameras]):
            profile.check_rules(camera)
            known_baselines(profile.models.scoring, camera.calibration)
        return profile


class _Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KEENWATCH_", env_nested_delimiter="__", env_ignore_empty=True)


def load_settings(config: Path | None = None, **options: Any) -> Settings:
    values = read_yaml(Path(from_home(str(config)))) if config else {}
    values = _given(values)  # A heading with nothing under it.
    try:
        variables = _spelled_as_in(values, EnvSettingsSource(_Environment)())
    except SettingsError as error:
        raise InputError(f"a KEENWATCH_ variable that holds several values must be JSON: {error}") from None
    # Kubernetes sets NAME_PORT for each Service, so one that is named keenwatch would pass for a setting.
    variables = {k: v for k, v in variables.items() if not (k.endswith("port") and str(v).startswith("tcp://"))}
    # A target in the file may leave its secret to a variable.
    secrets = {name: variables[name] for name in variables.keys() & values.keys() & _WITH_SECRETS}
    validated(Settings, merged(values, secrets, remove=False), str(config))
    values = merged(values, variables, remove=False)
    return validated(Settings, merged(values, _given(options), remove=False), "settings")


def node_settings(**options: Any) -> Settings:
    """Where there is no command line to name the config file."""
    config = os.environ.get("KEENWATCH_CONFIG")
    return load_settings(Path(config) if config else None, **options)


def _spelled_as_in(file: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
    """A variable's name has no letter case and no hyphens, so FRONT_DOOR stands for the file's Front-Door."""
    spelled = {}
    for name, value in variables.items():
        meant = [name] if name in file else [own for own in file if own.lower().replace("-", "_") == name] or [name]
        if len(meant) > 1:
            raise InputError(f"a KEENWATCH_ variable cannot tell {' from '.join(meant)}; rename one of them")
        inner = file.get(meant[0])
        spelled[meant[0]] = (
            _spelled_as_in(inner, value) if isinstance(inner, dict) and isinstance(value, dict) else value
        )
    return spelled


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
