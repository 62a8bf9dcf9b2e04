"""Read a CSV table as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from keenwatch.core.errors import InputError

_SEPARATORS = ",;\t|"
_COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: Mapping[str, str]
    decimal_comma: bool = False

    def text(self, name: str) -> str:
        """The trimmed cell; empty for an optional column that the file lacks."""
        return self.cells[name]

    def number(self, name: str) -> float | None:
        """The cell as a finite number, or None when it is empty."""
        text = self.text(name)
        if not text:
            return None
        foreign_mark = "." if self.decimal_comma else ","
        if foreign_mark in text and _GROUPED_NUMBER.fullmatch(text):
            raise self.error(f"{name} is {text!r}, which is ambiguous; use one decimal mark and no thousands separator")
        plain = text.replace("\N{MINUS SIGN}", "-")
        try:
            value = float(plain.replace(",", ".") if self.decimal_comma else plain)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{name} is {text!r}, which is not a finite number")
        return value

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {cause}")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows under the first line that names every required column, in any order and letter case."""
    lines = io.StringIO(read_text(path)).readlines()
    try:
        header_line, separator, header = _find_header(path, lines, required)
        records = _read_records(path, lines, header_line, separator, header)
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV table ({error})") from error
    names = [*required, *optional]
    for name in names:
        if header.count(_column_key(name)) > 1:
            raise InputError(f"{path}, line {header_line}: the column {name} appears more than once")
    keys = {name: _column_key(name) for name in names}
    table = {line: {name: record.get(key, "") for name, key in keys.items()} for line, record in records.items()}
    decimal_comma = _uses_decimal_comma([cell for cells in table.values() for cell in cells.values()], separator)
    return [Row(path, line, cells, decimal_comma) for line, cells in table.items()]


def _column_key(name: str) -> str:
    """'Start (s)', 'start-s' and 'StartS' all name start_s."""
    return re.sub(r"[\W_]+", "", name).casefold()


def _find_header(path: Path, lines: Sequence[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    fewest_missing = list(required)
    for number, line in enumerate(lines, start=1):
        for separator in _SEPARATORS:
            header = [_column_key(cell) for cell in next(csv.reader([line], delimiter=separator))]
            missing = [name for name in required if _column_key(name) not in header]
            if not missing:
                return number, separator, header
            fewest_missing = min(fewest_missing, missing, key=len)
    raise InputError(f"{path}: no column {', '.join(fewest_missing)}; the header must name {', '.join(required)}")


def _read_records(
    path: Path, lines: Sequence[str], header_line: int, separator: str, header: Sequence[str]
) -> dict[int, dict[str, str]]:
    reader = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=True)
    records = {}
    next_line = header_line + 1
    for raw in reader:
        line, next_line = next_line, header_line + reader.line_num + 1
        if next_line > line + 1 and "".join(lines[line - 1 : next_line - 1]).count('"') % 2:
            raise InputError(f"{path}, line {line}: a quotation mark is never closed")
        cells = [cell.strip() for cell in raw]
        is_comment = any(cells) and cells[0].startswith(("#", "```")) and not any(cells[1:])
        # Files that were joined end to end repeat their header.
        is_header = len(cells) == len(header) and all(_column_key(a) == b for a, b in zip(cells, header, strict=True))
        if not any(cells) or is_comment or is_header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: more cells than the header has columns; quote cells that hold {separator!r}"
            )
        records[line] = dict(zip(header, cells, strict=False))
    return records


def _uses_decimal_comma(cells: Sequence[str], separator: str) -> bool:
    """'7,5' settles it. '1,234' alone does so only among semicolons, which is how such locales separate cells."""
    return any(
        _COMMA_NUMBER.fullmatch(cell) and (separator == ";" or not _GROUPED_NUMBER.fullmatch(cell)) for cell in cells
    )
