"""Rows of numbers in text, for delimited files and the text forms of PLY, PCD, PTS and PTX. Arrow does the parsing."""

import mmap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hbim.clouds.memory import require_memory
from hbim.core.arrays import Array
from hbim.core.errors import HbimError
from hbim.core.threads import thread_map

MOST_COLUMNS = 1000
NO_VALUE = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "-", "1.#QNAN", "-1.#IND", "-nan(ind)"]
_BLOCK_BYTES = 1 << 22


@dataclass(frozen=True, slots=True)
class Layout:
    """Each column's kind: "f" for a number, "i" for one that has so far been whole, "U" for words.

    With `has_counts`, a row of one integer starts another block of points, as in PTS.
    """

    kinds: str
    delimiter: str = " "
    decimal: str = "."
    has_counts: bool = False


def mapped(path: Path) -> mmap.mmap:
    """A file's bytes, read only as they are touched."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def after_lines(data: mmap.mmap, start: int, count: int) -> int:
    """The offset that follows `count` lines from `start`, or the end of the data."""
    while count > 0 and start < len(data):
        is_end = np.frombuffer(data, np.uint8, min(1 << 18, len(data) - start), start) == ord("\n")
        if (found := np.count_nonzero(is_end)) >= count:
            return start + int(np.flatnonzero(is_end)[count - 1]) + 1
        start, count = start + len(is_end), count - int(found)
    return start


def read_table(data: mmap.mmap, start: int, stop: int, layout: Layout, path: Path) -> tuple[list[Array], int]:
    """The columns of `data[start:stop]`, and the sum of the counts met among its rows."""
    if len(layout.kinds) > MOST_COLUMNS:
        raise HbimError(f"The scan {path} has over {MOST_COLUMNS} columns, the most that is read. Export fewer fields.")
    require_memory(2 * (stop - start), f"Reading {path}")
    cuts = [start]
    while cuts[-1] < stop:
        cuts.append(data.find(b"\n", cuts[-1] + _BLOCK_BYTES, stop) + 1 or stop)

    def parse(block: tuple[int, int]) -> tuple[list[Array], int]:
        text = pa.py_buffer(data).slice(block[0], block[1] - block[0])
        try:
            return _regular(text, layout), 0
        except pa.ArrowInvalid:
            pass
        from hbim.clouds.formats.ragged import RowError, ragged

        try:
            return ragged(text, layout)
        except RowError as error:
            line = data[: block[0]].count(b"\n") + error.row + 1
            raise HbimError(f"Line {line:,} of {path} {error.fault}. Correct or remove that line.") from error

    blocks = thread_map(parse, zip(cuts, cuts[1:]))
    if not blocks:
        return [np.empty(0) for _ in layout.kinds], 0
    columns = thread_map(np.concatenate, zip(*(columns for columns, _ in blocks)))
    return columns, sum(count for _, count in blocks)


def _regular(text: pa.Buffer, layout: Layout) -> list[Array]:
    """The fast way, for rows that all have the same cells between single delimiters."""
    types = {"f": pa.float64(), "i": pa.int32(), "U": pa.string()}
    names = [str(number) for number in range(len(layout.kinds))]
    first_row = text.slice(0, min(len(text), 1 << 16)).to_pybytes().splitlines()[0]
    is_padded = first_row.endswith(b" ") and layout.delimiter == " "  # Many exporters end each value with a space.
    table = csv.read_csv(
        text,
        csv.ReadOptions(
            column_names=names + ["end"] * is_padded, use_threads=False, block_size=min(len(text) + 1, 1 << 30)
        ),
        csv.ParseOptions(delimiter=layout.delimiter),
        csv.ConvertOptions(
            column_types={name: types[kind] for name, kind in zip(names, layout.kinds)} | {"end": pa.null()},
            decimal_point=layout.decimal,
            # Between spaces an empty cell is only a wider gap.
            null_values=[""] if is_padded else [] if layout.delimiter == " " else NO_VALUE,
        ),
    )
    columns = table.columns[: len(names)]
    if any(column.null_count for column in columns) and layout.delimiter == " ":
        raise pa.ArrowInvalid("uneven gaps")
    arrays = [as_array(column) for column in columns]
    numbers = [column for column, kind in zip(columns, layout.kinds) if kind != "U"]
    if all(column.null_count for column in numbers):  # A spreadsheet saves an empty row as its delimiters.
        is_filled = np.any([column.is_valid().to_numpy() for column in numbers], axis=0)
        return [values[is_filled] for values in arrays]
    return arrays


def as_array(column: pa.Array | pa.ChunkedArray) -> Array:
    """Arrow's column as numpy's: NaN for a missing number, and words without their padding."""
    values: Array = column.to_numpy(zero_copy_only=False)
    return np.strings.strip(values.astype(str)) if values.dtype == object else values
