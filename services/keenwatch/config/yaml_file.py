"""Read YAML as people write settings. No error repeats any of the text, since it may be a password."""

from pathlib import Path
from typing import Any

import yaml

from keenwatch.core.errors import InputError
from keenwatch.core.tables import read_text

_TAG = "tag:yaml.org,2002:"
_CREDENTIALS = ("username", "password", "token", "secret", "api_key")


def read_yaml(path: Path) -> dict[str, Any]:
    values = parse_yaml(read_text(path), str(path))
    if not isinstance(values, dict | None):
        raise InputError(f"{path}: expected settings written as `name: value`")
    return values or {}


def parse_yaml(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except _RepeatedName as error:
        raise InputError(f"{source}, {error}") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{source}, {_explained(error, text)}") from None
    except (yaml.YAMLError, ValueError, LookupError):
        raise InputError(f"{source}: not YAML: it holds a control character, or a value that needs quotes") from None


class _RepeatedName(Exception):
    pass


class _Loader(yaml.SafeLoader):
    """Names, credentials and dates stay as they are written, where YAML would make 0123 into 83 and `no` into false."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, lines = super().compose_mapping_node(anchor), dict[str, int]()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == f"{_TAG}merge":
                continue
            line = key.start_mark.line + 1
            if key.value in lines:
                raise _RepeatedName(
                    f"line {line}: this name is given twice; join it with the one on line {lines[key.value]}"
                )
            key.tag, lines[key.value] = f"{_TAG}str", line
            if key.value in _CREDENTIALS and value.tag in (
                f"{_TAG}{kind}" for kind in ("int", "float", "bool", "value")
            ):
                value.tag = f"{_TAG}str"
        return node


_Loader.add_constructor(f"{_TAG}timestamp", lambda _, node: node.value)


def _explained(error: yaml.MarkedYAMLError, text: str) -> str:
    mark = error.problem_mark
    if error.context_mark and (error.context or "").startswith("while scanning"):
        mark = error.context_mark  # Where an unclosed quote begins, not the end of the file.
    assert mark is not None
    if text[mark.index : mark.index + 1] == "\t":
        advice = "use spaces, not tabs"
    elif "\N{NO-BREAK SPACE}" in "".join(text.splitlines()[max(mark.line - 1, 0) : mark.line + 1]):
        advice = "this line or the one before has a no-break space, as text from a web page may; type a plain one"
    else:
        advice = "check the indentation, and put 'single quotes' around a value that has punctuation such as ! * @ or :"
    return f"line {mark.line + 1}: not YAML: {advice}"
