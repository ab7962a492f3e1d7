"""What PLY and PCD share: a header of words, then rows as text or as packed records."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from hbim.clouds.part import damaged, too_few
from hbim.core import spill
from hbim.core.arrays import Array
from hbim.core.resources import require_room

_LONGEST_HEADER = 1 << 20


def header_lines(file: BinaryIO, last_word: str, path: Path) -> list[str]:
    """The lines up to the one that starts with `last_word`, leaving the file just after it."""
    lines = []
    while file.tell() < _LONGEST_HEADER and (raw := file.readline(_LONGEST_HEADER)):
        if (line := raw.decode("utf-8-sig", errors="replace").rstrip("\r\n")).split():
            lines.append(line)
            if line.split()[0].lower() == last_word:
                return lines
    raise damaged(path, f"its header has no {last_word!r} line")


def count_of(word: str) -> int:
    """A count in a header."""
    if not 0 <= (count := int(word)) < 1 << 62:
        raise ValueError(f"{word} is not a count")
    return count


def packed_columns(path: Path, start: int, count: int, types: list[np.dtype]) -> list[Array]:
    """The columns of `count` packed records, as views of one array."""
    record = np.dtype([("", kind) for kind in types])
    if count > (held := (path.stat().st_size - start) // record.itemsize):
        raise too_few(path, count, held)
    records = packed_records(path, start, count, record)
    return [records[name] for name in record.names or ()]


def packed_records(path: Path, start: int, count: int, record: np.dtype) -> Array:
    """`count` records that the file is known to hold."""
    require_room(count, record.itemsize, path)
    records = spill.zeros(count, record)
    with path.open("rb") as file:
        file.seek(start)
        for block in spill.blocks(count):
            file.readinto(records[block].view(np.uint8).data)
    return records


def text_columns(
    path: Path, start: int, count: int, types: list[np.dtype], is_last: bool, has_short_rows: bool = False
) -> tuple[list[Array], int]:
    """The columns of `count` lines, and the offset after them. `is_last` says that nothing else follows."""
    from hbim.clouds.formats.table import Layout, after_lines, mapped, read_table

    data = mapped(path)
    if count > (held := (len(data) - start + 1) // (2 * min(len(types), 3))):
        raise too_few(path, count, held)
    stop = len(data) if is_last else after_lines(data, start, count)
    kinds = "".join("f" if kind.kind == "f" or kind == np.uint32 else "i" for kind in types)
    columns, _ = read_table(data, start, stop, Layout(kinds, has_short_rows=has_short_rows), path)
    if count > len(columns[0]):
        raise too_few(path, count, len(columns[0]))
    return [values[:count] for values in columns], stop
