"""Write docs/settings-reference.md from the settings' own types, defaults and docstrings. --check only compares."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from keenwatch.config.camera import Camera
from keenwatch.config.replicas import Replicas
from keenwatch.config.settings import Settings

PAGE = Path(__file__).parent.parent / "docs/settings-reference.md"
INTRODUCTION = """# Every setting

Generated from the code by `make generate`. [Settings](settings.md) says where they come from and how to use them.
In a variable, `live.stall_s` is `KEENWATCH_LIVE__STALL_S`.
"""
HEADER = "| Setting | Default | Meaning |\n|---|---|---|"


def group_of(annotation: Any) -> type[BaseModel] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "Required"
    value = field.default
    if isinstance(value, BaseModel | SecretStr) or value in (None, "", (), {}):
        return ""
    return f"`{json.dumps(value) if isinstance(value, bool) else value}`"


def rows(fields: dict[str, FieldInfo], prefix: str = "") -> Iterator[str]:
    for name, field in fields.items():
        if not field.description:
            sys.exit(f"{prefix}{name} has no docstring")
        yield f"| `{prefix}{name}` | {default_of(field)} | {' '.join(field.description.split())} |"
        if (group := group_of(field.annotation)) and group is not Replicas:
            yield from rows(own(group), f"{prefix}{name}{'.NAME' * (get_origin(field.annotation) is dict)}.")


def own(group: type[BaseModel]) -> dict[str, FieldInfo]:
    shared = Camera.model_fields if issubclass(group, Camera) else {}
    return {name: field for name, field in group.model_fields.items() if name not in shared}


def page() -> str:
    sections = {
        "For each camera\n\nAt the top level for every stream, or under `cameras.NAME` for one.": rows(
            Camera.model_fields
        ),
        "For the whole system": rows(own(Settings)),
        "For each stage": rows(Replicas.model_fields, "replicas.STAGE."),
    }
    return INTRODUCTION + "".join(f"\n## {title}\n\n" + "\n".join([HEADER, *r]) + "\n" for title, r in sections.items())


if __name__ == "__main__":
    if "--check" not in sys.argv:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit(f"{PAGE.name} is out of date: run `make generate`")
