"""Rows of numbers in text, for delimited files and the text forms of PLY, PCD, PTS and PTX. Arrow does the parsing."""

import math
import mmap
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hbim.core import spill
from hbim.core.arrays import Array
from hbim.core.errors import HbimError
from hbim.core.resources import require_room
from hbim.core.threads import core_count, thread_map

MOST_COLUMNS = 1000
NO_VALUE = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "-", "1.#QNAN", "-1.#IND", "-nan(ind)"]
COMMENT = "#|//"
SPREADSHEET_ERROR = r"#(REF!|N/A|VALUE!|DIV/0!|NUM!|NAME\?|NULL!|##+[,;\t] ?[-0-9])"  # These are no comments.
_BLOCK_BYTES = 1 << 23
_ROUND_BLOCKS = 32  # Parsed before their columns are put away.


@dataclass(frozen=True, slots=True)
class Layout:
    """Each column's kind: "f" for a number, "i" for one that has so far been whole, "U" for words.

    With `has_counts`, a row of one integer starts another block of points, as in PTS. With `has_short_rows`, a row
    may stop after its third value, as a missing return does in PTX.
    """

    kinds: str
    delimiter: str = " "
    decimal: str = "."
    has_counts: bool = False
    has_short_rows: bool = False


def mapped(path: Path) -> mmap.mmap:
    """A file's bytes, read only as they are touched."""
    with path.open("rb") as file:
        return spill.watched(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def after_lines(data: mmap.mmap, start: int, count: int) -> int:
    """The offset that follows `count` lines from `start`, or the end of the data."""
    while count > 0 and start < len(data):
        is_end = np.frombuffer(data, np.uint8, min(1 << 18, len(data) - start), start) == ord("\n")
        if (found := np.count_nonzero(is_end)) >= count:
            return start + int(np.flatnonzero(is_end)[count - 1]) + 1
        start, count = start + len(is_end), count - int(found)
        if start % (_ROUND_BLOCKS * _BLOCK_BYTES) < len(is_end):
            spill.release()
    return start


def read_table(data: mmap.mmap, start: int, stop: int, layout: Layout, path: Path) -> tuple[list[Array], int]:
    """The columns of `data[start:stop]`, and the sum of the counts met among its rows."""
    if len(layout.kinds) > MOST_COLUMNS:
        raise HbimError(f"The scan {path} has over {MOST_COLUMNS} columns, the most that is read. Export fewer fields.")
    head = data[start : start + (1 << 16)]
    require_room((stop - start) * head.count(b"\n") // max(len(head), 1), 16 * len(layout.kinds), path)
    # Equal shares for the cores, in blocks small enough to fall back on one at a time.
    block_count = core_count() * math.ceil((stop - start) / core_count() / _BLOCK_BYTES) or 1
    cuts = [start]
    while cuts[-1] < stop:
        cuts.append(data.find(b"\n", cuts[-1] + max((stop - start) // block_count, 1 << 16), stop) + 1 or stop)
        if len(cuts) % _ROUND_BLOCKS == 0:
            spill.release()

    def parse(block: tuple[int, int]) -> tuple[list[list[Array]], int]:
        text = pa.py_buffer(data).slice(block[0], block[1] - block[0])
        with suppress(pa.ArrowInvalid):
            return _regular(_single_spaced(text) if layout.delimiter == " " else text, layout), 0
        from hbim.clouds.formats.ragged import RowError, ragged

        try:
            columns, claimed = ragged(text, layout)
        except RowError as error:
            line = sum(data[some].count(b"\n") for some in spill.blocks(block[0], _BLOCK_BYTES)) + error.row + 1
            raise HbimError(f"Line {line:,} of {path} {error.fault}. Correct or remove that line.") from error
        return [[values] for values in columns], claimed

    def joined(pieces: list[Array]) -> Array:
        return spill.joined(pieces or [np.empty(0)])

    spans, rounds, claimed = list(pairwise(cuts)), [], 0
    for some in spill.blocks(max(len(spans), 1), _ROUND_BLOCKS):
        blocks = thread_map(parse, spans[some])
        claimed += sum(count for _, count in blocks)
        pieces = ([piece for columns, _ in blocks for piece in columns[n]] for n in range(len(layout.kinds)))
        rounds.append(thread_map(joined, pieces))
    return rounds[0] if len(rounds) == 1 else [joined(list(column)) for column in zip(*rounds)], claimed


def _single_spaced(text: pa.Buffer) -> pa.Buffer:
    """Aligned columns with one space between them and none before."""
    if not re.search(rb"\s ", text.slice(0, min(len(text), 4096)).to_pybytes()):
        return text
    letters = np.frombuffer(text, np.uint8)
    keep = letters != ord(" ")
    keep[1:] |= letters[:-1] > ord(" ")
    flags = pa.py_buffer(np.packbits(keep, bitorder="little"))
    kept = pa.array(letters).filter(pa.Array.from_buffers(pa.bool_(), len(keep), [None, flags]))
    return kept.buffers()[1].slice(0, len(kept))


def _regular(text: pa.Buffer, layout: Layout) -> list[list[Array]]:
    """The fast way, for rows that all have the same cells between single delimiters. Columns come in pieces."""
    types = {"f": pa.float64(), "i": pa.int32(), "U": pa.string()}
    names = [str(number) for number in range(len(layout.kinds))]
    is_spaced = layout.delimiter == " "
    # Many exporters end each value with a space, which reads as one more, empty, column.
    is_padded = is_spaced and bool(re.search(rb" \r?\n", text.slice(0, min(len(text), 4096)).to_pybytes()))
    table = csv.read_csv(
        text,
        csv.ReadOptions(column_names=names + ["end"] * is_padded, use_threads=False, block_size=_BLOCK_BYTES),
        csv.ParseOptions(delimiter=layout.delimiter, quote_char=not is_spaced and '"'),
        csv.ConvertOptions(
            column_types={name: types[kind] for name, kind in zip(names, layout.kinds)} | {"end": pa.null()},
            decimal_point=layout.decimal,
            null_values=[""] * is_padded if is_spaced else NO_VALUE,
        ),
    ).select(names)
    is_gappy = [column.null_count > 0 for column, kind in zip(table.columns, layout.kinds) if kind != "U"]
    if is_spaced and any(is_gappy):
        raise pa.ArrowInvalid("Between spaces an empty cell is only a wider gap.")
    if all(is_gappy):  # A spreadsheet saves an empty row as its delimiters.
        numbers = (column for column, kind in zip(table.columns, layout.kinds) if kind != "U")
        table = table.filter(np.any([column.is_valid().to_numpy() for column in numbers], axis=0))
    return [[as_array(chunk) for chunk in column.chunks] for column in table.columns]


def as_array(column: pa.Array | pa.ChunkedArray) -> Array:
    """Arrow's column as numpy's: NaN for a missing number, and words without their padding."""
    values: Array = column.to_numpy(zero_copy_only=False)
    return np.strings.strip(values.astype(str)) if values.dtype == object else values
