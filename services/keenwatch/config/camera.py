"""What a user may say about one camera or run."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field

from keenwatch.config.rules import Rule, Word, Zone
from keenwatch.config.strict import Strict, Text, UserPath, validated
from keenwatch.core.errors import InputError
from keenwatch.core.limits import MAX_REGIONS, MAX_RULES, MAX_ZONES
from keenwatch.core.methods.boxes import Region

if TYPE_CHECKING:
    from keenwatch_client.v1 import keenwatch_pb2 as pb


def _has_area(region: Region) -> Region:
    if not (0 <= region.x1 < region.x2 <= 1 and 0 <= region.y1 < region.y2 <= 1):
        raise ValueError(
            "a region must lie inside the picture, with its left before its right and its top above its bottom"
        )
    return region


@lru_cache  # Listing the zones reads hundreds of files, and each call's options are checked anew.
def _is_a_timezone(name: str) -> str:
    for known in available_timezones():
        if known.casefold() == name.casefold():
            return known
    raise ValueError("expected a name from the IANA time zone database, such as Europe/London")


class Camera(Strict):
    site_prior: Text | None = None
    """What counts as abnormal when captions are rated and tags written: "suspicious" by default. When set, it also
    goes before every question."""
    context: Text = ""
    """A line about the place, put before every question."""
    sensitivity: float = Field(0, ge=-3, le=3)
    """From -3 to 3. It is added to every alarm margin: +1 lowers the alarm level by one spread (standard deviation)
    of ordinary footage, or by one logit on raw margins."""
    rules: dict[Word, Rule] = Field({}, max_length=MAX_RULES)
    """[Things to alarm on](rules.md), by name. Each has its own incidents. Plain words are short for `text`."""
    zones: dict[Word, Zone] = Field({}, max_length=MAX_ZONES)
    """Polygons for rules to name. Each is a list of `[x, y]` corners, as fractions of the picture from its top left."""
    timezone: Annotated[str, AfterValidator(_is_a_timezone)] | None = None
    """Such as `Europe/London`, for schedules and messages. By default the server's. It cannot be a call's option."""
    ignore: tuple[Annotated[Region, AfterValidator(_has_area)], ...] = Field((), max_length=MAX_REGIONS)
    """Regions, as fractions of the picture. They are painted grey before anything sees them, snapshots included."""
    calibration: UserPath | None = None
    """A file from `keenwatch calibrate`. It cannot be a call's option."""

    def sensitivity_of(self, rule: Rule) -> float:
        return self.sensitivity + rule.sensitivity

    def local_time(self, time_s: float) -> datetime:
        """Of seconds since 1970."""
        return datetime.fromtimestamp(time_s, UTC).astimezone(ZoneInfo(self.timezone) if self.timezone else None)

    def overlaid(self, changes: dict[str, Any]) -> "Camera":
        """Rules, zones and regions are added; other settings are replaced."""
        values = self.model_dump(include=set(Camera.model_fields), exclude_unset=True)
        added = {name: getattr(self, name) | changes.get(name, {}) for name in ("rules", "zones")}
        added["ignore"] = [*self.ignore, *changes.get("ignore", ())]
        camera = validated(Camera, values | changes | added, "options")
        for name, rule in camera.rules.items():
            if rule.zone and rule.zone not in camera.zones:
                known = f"there are {', '.join(camera.zones)}" if camera.zones else "add it to `zones`"
                raise InputError(
                    f"the rule {name} names the zone {rule.zone}, which this camera does not have; {known}"
                )
        return camera

    def with_options(self, options: "pb.StreamOptions") -> "Camera":
        changes = {name: getattr(options, name) for name in _OPTIONAL if options.HasField(name)}
        changes["rules"] = {rule.name: rule_fields(rule) for rule in options.rules}
        changes["zones"] = {zone.name: [(corner.x, corner.y) for corner in zone.corners] for zone in options.zones}
        return self.overlaid(changes | {"ignore": [Region(r.x1, r.y1, r.x2, r.y2) for r in options.ignore]})

    def as_options(self) -> dict[str, Any]:
        """The fields of `StreamOptions` that say the same."""
        values = self.model_dump(include={*_OPTIONAL, "ignore"}, exclude_unset=True)
        return values | rule_options(self.rules, self.zones)


def rule_fields(rule: "pb.Rule") -> dict[str, Any]:
    return {field.name: value for field, value in rule.ListFields() if field.name != "name"}


def rule_options(rules: Mapping[str, Rule], zones: Mapping[str, Zone]) -> dict[str, Any]:
    """As fields of `StreamOptions`."""
    return {
        "rules": [{"name": name, **rule.model_dump(exclude_defaults=True)} for name, rule in rules.items()],
        "zones": [{"name": name, "corners": [{"x": x, "y": y} for x, y in zone]} for name, zone in zones.items()],
    }


_OPTIONAL: tuple[Any, ...] = ("site_prior", "context", "sensitivity")
