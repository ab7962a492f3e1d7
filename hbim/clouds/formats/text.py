"""Read delimited text and PTS: find where the rows start, how they are cut, and what the columns are."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hbim.clouds.formats.columns import guessed_names
from hbim.clouds.formats.table import COMMENT, NO_VALUE, SPREADSHEET_ERROR, Layout, mapped, read_table
from hbim.clouds.names import AXES, COLOURS, NORMALS, key, standard_names
from hbim.clouds.options import UNITS_M
from hbim.clouds.part import NotPointsError, Part, part_from_columns, too_few
from hbim.core.errors import HbimError

_HEAD_BYTES, _HEAD_LINES = 1 << 16, 120
_NUMBER = re.compile(r"[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|nan|inf)", re.I | re.A)
_SKIPPED = re.compile(f"$|(?!{SPREADSHEET_ERROR})({COMMENT})")
_UNIT = re.compile(r"\s*[(\[]([^)\]]*)[)\]]")
_HEIGHTS = ("h", "height", "elevation", "elev", "altitude", "alt", "level", "rl")


def read(path: Path) -> Iterator[Part]:
    data = mapped(path)
    raw = data[:_HEAD_BYTES].splitlines(keepends=True)[: -1 if len(data) > _HEAD_BYTES else None][:_HEAD_LINES]
    lines = [line.decode("utf-8-sig", errors="replace").strip(" \r\n") for line in raw]
    delimiter, rows = _rows(lines, path)
    first = min(rows)
    header, units_m = _header(lines[:first], delimiter, path)
    widths = Counter(map(len, rows.values()))
    width = max(widths, key=lambda cells: (widths[cells], cells))
    if delimiter != " ":
        width = max(width, len(header)) if header else width
    cells = [[row[i] for row in rows.values() if i < len(row) and row[i] not in NO_VALUE] for i in range(width)]
    kinds = "".join(map(_kind, cells))
    numbers = "".join("".join(column) for column, kind in zip(cells, kinds) if kind != "U")
    decimal = "," if numbers.count(",") > numbers.count(".") or (delimiter == ";" and "." not in numbers) else "."
    above = next((line for line in reversed(lines[:first]) if line.strip()), "").strip(delimiter + "\t")
    claimed = int(above) if re.fullmatch(r"[0-9]{1,18}", above) else 0
    layout = Layout(kinds, delimiter, decimal, has_counts=claimed > 0)
    columns, more = read_table(data, sum(map(len, raw[:first])), len(data), layout, path)
    if claimed + more > len(columns[0]):
        raise too_few(path, claimed + more, len(columns[0]))
    names = _fitted(header, width, path) if header else guessed_names(columns, is_pts=path.suffix.lower() == ".pts")
    named = dict(zip(names, columns))
    for name in (*AXES, *COLOURS, *NORMALS):
        if name in named and named[name].dtype.kind == "U":
            word = str(named[name][-1])[:40]
            raise HbimError(f"The column {name} of {path} holds text, such as {word!r}. Save it as plain numbers.")
    yield part_from_columns(path, named, units_m=units_m)


def _cut(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return [cell.strip('"') for cell in line.split()]
    cells = [cell.strip() for cell in next(csv.reader([line.replace("\0", "")], delimiter=delimiter), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _count_numbers(cells: list[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)


def _names_axes(line: str) -> bool:
    words = re.findall(r"[^\s;,|]+", _UNIT.sub("", line))
    return not _count_numbers(words) and {"x", "y"} <= set(map(key, words))


def _rows(lines: list[str], path: Path) -> tuple[str, dict[int, list[str]]]:
    """The delimiter that finds the most numbers, and by line the cells of the rows of points."""
    if lines and lines[0].lower().startswith("ncols"):
        raise NotPointsError(f"The scan {path} is a raster, not a list of points. Export it as x, y and z.")
    titles = next((number for number, line in enumerate(lines[:-1]) if _names_axes(line)), 0)
    body = {number: line for number, line in enumerate(lines) if number >= titles and not _SKIPPED.match(line)}
    last = [line for line in body.values() if any(map(str.isdigit, line))][-12:]
    counts = {mark: [_count_numbers(_cut(line, mark)) for line in last] for mark in ";\t|, "}
    delimiter = max(counts, key=lambda mark: sum(count for count in counts[mark] if count >= 3))
    if max(counts[delimiter], default=0) < 3:
        raise NotPointsError(
            f"The scan {path} has no rows of x, y and z in its first {_HEAD_LINES} lines. "
            "Save it as UTF-8 text with one point to a line."
        )
    width = len(_cut(last[counts[delimiter].index(max(counts[delimiter]))], delimiter))

    def is_point(cells: list[str]) -> bool:
        """A spoilt point counts, to be refused by its line; a title such as "Surveyed 12 03 2024" does not."""
        count = _count_numbers(cells)
        if len(cells) == width and count >= max(2, max(counts[delimiter]) - 1):
            return True
        return count >= 2 and count == sum(cell not in NO_VALUE for cell in cells)

    rows = {number: _cut(line, delimiter) for number, line in body.items()}
    first = next(number for number, cells in rows.items() if is_point(cells))
    return delimiter, {n: cells for n, cells in rows.items() if n == first or (n > first and len(cells) >= 3)}


def _kind(cells: list[str]) -> str:
    if cells and all(cell.isascii() and cell.lstrip("-").isdigit() and len(cell) < 10 for cell in cells):
        return "i"
    return "U" if 2 * _count_numbers(cells[-20:]) < len(cells[-20:]) else "f"


def _header(above: list[str], delimiter: str, path: Path) -> tuple[list[str] | None, tuple[float, float] | None]:
    """The nearest line above the rows that names the axes, and the units that it gives them, as in "X [mm]"."""
    unknown = None
    for line in reversed(above):
        line = re.sub(r"(?i)\bscalar field( #?\d+)?", lambda name: name[0].replace(" ", "\1"), line.lstrip("/#% "))
        line = _UNIT.sub(lambda unit: f"[{unit[1].strip()}]", line)
        for mark in (delimiter, *";\t|, "):
            cells = [cell.replace("\1", " ") for cell in _cut(line, mark)]
            bare = [_UNIT.sub("", cell) for cell in cells]
            keys = [key(name) for name in bare]
            if "z" not in keys and (height := next((word for word in _HEIGHTS if word in keys), None)):
                bare[keys.index(height)] = "z"
            names = standard_names(bare)
            if "x" in names and "y" in names and len(names) >= 3:
                units = (_UNIT.search(cells[names.index(axis)]) if axis in names else None for axis in "xz")
                plan_m, height_m = (UNITS_M.get(unit[1].lower()) if unit else None for unit in units)
                return names, (plan_m, height_m or plan_m) if plan_m else None
        if line == above[-1] and delimiter != " " and len(cells := _cut(line, delimiter)) >= 3:
            unknown = cells if not _count_numbers(cells) else None
    if unknown:
        raise NotPointsError(
            f"The columns of {path} are {', '.join(unknown)[:200]}, and none is plainly x, y and z. Rename those three."
        )
    return None, None


def _fitted(header: list[str], width: int, path: Path) -> list[str]:
    if len(header) != width:
        raise NotPointsError(
            f"The header of {path} has {len(header)} names ({', '.join(header)[:200]}) for {width} columns. "
            "Give each column one name, without spaces."
        )
    return header
