"""Write delimited text with a header, and the CRS in a .prj file beside it."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hbim.clouds.formats.fields import flat_columns
from hbim.clouds.names import AXES
from hbim.clouds.scan import Scan
from hbim.clouds.sidecar import crs_file
from hbim.core import spill
from hbim.core.arrays import Array


def write(scan: Scan, path: Path, added: Mapping[str, Array]) -> None:
    delimiter = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), " ")
    decimals = 11 if scan.crs and scan.crs.is_geographic else 6 + max(0, round(np.log10(max(scan.units_m))))
    xyz, columns = scan.xyz(), flat_columns(scan, added)
    names = [_word(name) for name in (*AXES, *columns)]
    with path.open("wb") as file:
        # CloudCompare takes names from a line that starts with //; spreadsheets want them bare.
        file.write(f"{'//' * (delimiter == ' ')}{delimiter.join(names)}\n".encode())
        options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none", batch_size=1 << 16)
        for rows in spill.blocks(len(scan), spill.WRITTEN_ROWS):
            cells = [*np.round(xyz[rows], decimals).T, *(_cells(values[rows]) for values in columns.values())]
            csv.write_csv(pa.table(cells, names), file, options)
    if scan.crs:
        from hbim.clouds.crs import portable_wkt

        crs_file(path).write_text(portable_wkt(scan.crs), encoding="utf-8")


def _cells(values: Array) -> Array:
    if values.dtype.kind != "U":
        return values
    words, rows = np.unique(values, return_inverse=True)
    return np.array([_word(word) for word in words])[rows]


def _word(text: str) -> str:
    """Text as one cell under any delimiter, which no spreadsheet takes for a formula."""
    return re.sub(r'[\s,;|"]|^[=+@-]', "_", text) or "_"
