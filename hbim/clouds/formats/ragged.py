"""The tolerant way through a text table: aligned columns, comments, counts and blank rows. It names a bad line."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbim.clouds.formats.table import COMMENT, NO_VALUE, SPREADSHEET_ERROR, Layout, as_array
from hbim.core.arrays import Array

_LONGEST_WORD = 100


class RowError(Exception):
    """A row, counted from 0, that does not fit the table. `fault` completes "Line 7 ..."."""

    def __init__(self, row: int, fault: str) -> None:
        self.row, self.fault = int(row), fault


def ragged(text: pa.Buffer, layout: Layout) -> tuple[list[Array], int]:
    """The columns, and the sum of the counts among the rows."""
    whole = text.to_pybytes().decode(errors="replace")
    lines = pc.split_pattern(pa.array([whole], pa.large_string()), "\n" if "\n" in whole else "\r").values
    lines = pc.utf8_rtrim(pc.ascii_ltrim(lines, " "), ' \t\r\0\x1a"' + layout.delimiter)
    skip = pc.and_not(
        *(pc.match_substring_regex(lines, f"^({start})") for start in (f"$|{COMMENT}", SPREADSHEET_ERROR))
    )
    claimed = 0
    if layout.has_counts:
        is_count = pc.ascii_is_decimal(lines)
        claimed = sum(int(count[:18]) for count in lines.filter(is_count).to_pylist())
        skip = pc.or_(skip, is_count)
    rows = np.flatnonzero(~as_array(skip))
    lines, width = lines.take(rows), len(layout.kinds)
    if layout.delimiter == " ":
        cells = pc.ascii_split_whitespace(pc.ascii_ltrim_whitespace(lines))
    else:
        cells = pc.split_pattern(lines, layout.delimiter)
    starts = as_array(cells.offsets)
    widths = np.diff(starts)
    # Between commas the last cells may be empty; between spaces a short row could lack any of its values.
    fewest = width if layout.delimiter == " " and not layout.has_short_rows else 3
    if (is_wrong := (widths > width) | (widths < fewest)).any():
        row = int(is_wrong.argmax())
        raise RowError(rows[row], f"has {widths[row]} values where {width} are expected: {lines[row].as_py()[:80]!r}")
    columns = []
    for number, kind in enumerate(layout.kinds):
        column = pc.utf8_trim(cells.values.take(pa.array(starts[:-1] + number, mask=widths <= number)), ' \t"\xa0')
        if kind == "U":
            columns.append(as_array(pc.utf8_slice_codeunits(column.fill_null(""), 0, _LONGEST_WORD)))
        else:
            columns.append(_numbers(column, kind, layout.decimal, rows))
    return columns, claimed


def _numbers(cells: pa.Array, kind: str, decimal: str, rows: Array) -> Array:
    cells = pc.if_else(pc.is_in(cells, pa.array(NO_VALUE, cells.type)), None, cells)
    dotted = pc.replace_substring(cells, ",", ".") if decimal == "," else cells
    try:
        numbers = dotted.cast(pa.float64())
    except pa.ArrowInvalid as error:
        pattern = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)"
        is_bad = (not re.fullmatch(pattern, cell or "0", re.I | re.A) for cell in dotted.to_pylist())
        row = int(np.fromiter(is_bad, bool).argmax())
        raise RowError(rows[row], f"holds {str(cells[row])[:40]!r} where a number is expected") from error
    try:
        return as_array(numbers.cast(pa.int32()) if kind == "i" else numbers)
    except pa.ArrowInvalid:
        return as_array(numbers)
