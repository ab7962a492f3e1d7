"""Read PTX: for each station a grid size, a pose, and one line for each cell of the grid."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hbim.clouds.formats.records import count_of, text_columns
from hbim.clouds.formats.table import mapped
from hbim.clouds.names import AXES, COLOURS
from hbim.clouds.part import Part, damaged, part_from_columns, posed
from hbim.core import spill

_LINE = re.compile(rb"\s*([^\r\n]{1,1000})[\r\n]*")
_RETURN = re.compile(rb"(?m)^(?![ \t]*(?:-?0\.?0*[ \t]+){3})[^\r\n]{1,4096}")
_NAMES = {3: (), 4: ("intensity",), 6: COLOURS, 7: ("intensity", *COLOURS)}


def read(path: Path) -> Iterator[Part]:
    data = mapped(path)
    start = 3 if data[:3] == b"\xef\xbb\xbf" else 0
    while data[start : start + 4096].strip():
        lines: list[list[str]] = []
        while len(lines) < 10 and (line := _LINE.match(data[start : start + 4096])):
            lines.append(line[1].decode(errors="replace").split())
            start += line.end()
        try:
            count = count_of(*lines[0]) * count_of(*lines[1])
            position, matrix = np.array(lines[2], float).reshape(1, 3), np.array(lines[6:], float).reshape(4, 4)
            if not (np.isfinite(matrix).all() and np.isfinite(position).all()):
                raise ValueError("not finite")
            if count == 0:
                continue
            # Some scanners give a missing return no colour, so the first real one sets the width.
            real = _RETURN.search(data, start)
            first_rows = data[start : start + 4096].splitlines()[0], real[0] if real else b""
            width = max(len(row.split()) for row in first_rows)
            names = (*AXES, *_NAMES[min(width, 7)], *(f"column_{number + 1}" for number in range(7, width)))
        except (ValueError, LookupError, TypeError) as error:
            raise damaged(path, "a station lacks its grid size, its pose or its rows of x y z intensity") from error
        types = [np.dtype(np.uint8 if name in COLOURS else np.float64) for name in names]
        values, start = text_columns(path, start, count, types, is_last=False, has_short_rows=True)
        columns = dict(zip(names, values))
        has_return = spill.mapped(lambda x, y, z: (x != 0) | (y != 0) | (z != 0), *values[:3])
        if not spill.everywhere(lambda last, is_real: ~(np.isnan(last) & is_real), values[-1], has_return):
            raise damaged(path, "a point lacks some of its values")
        # Points are row vectors here, so the translation is the last row.
        columns |= posed(columns, matrix[:3, :3].T, matrix[3, :3])
        yield part_from_columns(path, columns, has_return, stations=matrix[3:, :3] if matrix[3, :3].any() else position)
