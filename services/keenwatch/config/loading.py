"""Load a profile by name or from a file, through its chain of `extends`."""

from pathlib import Path
from typing import Any

from keenwatch.config.model_server import ModelServer
from keenwatch.config.profile import Profile
from keenwatch.config.strict import validated
from keenwatch.config.yaml_file import read_yaml
from keenwatch.core.errors import InputError
from keenwatch.core.isolation import from_home

NAMES = ("cpu", "gpu", "paper-parsee", "paper-parsee-low-latency", "paper-urf")
_SHIPPED = Path(__file__).with_name("profiles")


def load_profile(name: str, *changes: dict[str, Any], reviewer: ModelServer | None = None) -> Profile:
    values = _read(name, Path(), ())
    with_reviewer = values.pop("with_reviewer", {})
    for change in (with_reviewer if reviewer else {}, *changes):
        values = merged(values, change)
    if reviewer and isinstance(models := values.get("models"), dict):
        models |= {"reviewer": reviewer} | ({"scoring": reviewer.model} if models.get("engine") == "server" else {})
    return validated(Profile, {**values, "name": Path(name).stem}, f"profile {name}")


def _read(name: str, folder: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    path = (
        _SHIPPED / f"{name.lower()}.yaml" if name.lower() in (*NAMES, "base") else folder / from_home(name)
    ).resolve()
    if not path.is_file():
        raise InputError(f"the profile {name} is not a file, nor one of {', '.join(NAMES)}")
    if path in seen:
        raise InputError(f"{path}: it extends itself")
    values = read_yaml(path)
    parent = values.pop("extends", None)
    return merged(_read(str(parent), path.parent, (*seen, path)) if parent else {}, values)


def merged(base: dict[str, Any], changes: dict[str, Any], *, remove: bool = True) -> dict[str, Any]:
    """Mappings merge at every depth. With `remove`, null takes an entry away."""
    result = dict(base)
    for key, value in changes.items():
        if value is None and remove:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(old if isinstance(old := result.get(key), dict) else {}, value, remove=remove)
        else:
            result[key] = value
    return result
