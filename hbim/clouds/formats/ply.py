"""Read and write PLY. The libraries for it are GPL, drop scalar fields, or narrow map coordinates to float32."""

import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hbim.clouds.formats.fields import flat_columns, numeric
from hbim.clouds.formats.records import count_of, header_lines, packed_columns, text_columns
from hbim.clouds.names import AXES, COLOURS, NORMALS, standard_names
from hbim.clouds.part import Part, Surface, damaged, part_from_columns
from hbim.clouds.scan import Scan
from hbim.core import spill
from hbim.core.arrays import Array, Ints

_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint", "f4": "float"}
_TYPES = {name: code for code, name in _NAMES.items()} | {"double": "f8"}
_TYPES |= {np.dtype(code).name: code for code in (*_TYPES.values(), "i8", "u8")}
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_CRS_COMMENT = "comment crs "


@dataclass(slots=True)
class _Element:
    """A property's types are (value,), or (length, value) for a list."""

    name: str
    count: int
    properties: list[tuple[str, tuple[np.dtype, ...]]] = field(default_factory=list)


def read(path: Path) -> Iterator[Part]:
    with path.open("rb") as file:
        lines, start = header_lines(file, "end_header", path), file.tell()
    columns: dict[str, Array] = {}
    faces = None
    try:
        is_text, elements = _header(lines)
        elements = [element for element in elements if element.count or element.name == "vertex"]
        is_alone = len(elements) == 1
        while elements and elements[-1].name not in ("vertex", "face"):
            elements.pop()
        for element in elements:
            if element.name == "vertex":
                columns, start = _vertices(path, start, element, is_text, is_alone)
            else:
                triangles, start = _polygons(path, start, element, is_text)
                faces = triangles if element.name == "face" else faces
    except (ValueError, LookupError, OverflowError, struct.error) as error:
        raise damaged(path, f"its header does not describe its data ({str(error)[:100]})") from error
    part = part_from_columns(path, columns)
    if wkt := "".join(line.removeprefix(_CRS_COMMENT) for line in lines if line.startswith(_CRS_COMMENT)):
        from hbim.clouds.crs import declared_crs

        part = replace(part, crs=declared_crs(wkt, path))
    if faces is not None and len(faces):
        if faces.min() < 0 or faces.max() >= len(columns["x"]):
            raise damaged(path, "a face names a vertex that it does not have")
        part = replace(part, surfaces=(Surface(columns, faces),))
    yield part


def _header(lines: list[str]) -> tuple[bool, list[_Element]]:
    if lines[0].strip().lower() != "ply":
        raise ValueError("it does not start with 'ply'")
    order = ""
    elements: list[_Element] = []
    for line in lines:
        word, *rest = line.lower().split()
        if word == "format":
            order = _ORDERS[rest[0]]
        elif word == "element":
            elements.append(_Element(rest[0], count_of(rest[1])))
        elif word == "property":
            kinds = rest[1:3] if rest[0] == "list" else rest[:1]
            name = " ".join(line.split()[2 * len(kinds) :])
            elements[-1].properties.append((name, tuple(np.dtype(order + _TYPES[kind]) for kind in kinds)))
    if not order or any(element.count and not element.properties for element in elements):
        raise ValueError("it lacks a format or properties")
    return order == "=", elements


def _vertices(path: Path, start: int, element: _Element, is_text: bool, is_last: bool) -> tuple[dict[str, Array], int]:
    if any(len(kinds) > 1 for _, kinds in element.properties) or not element.properties:
        raise ValueError("vertices must have plain properties, not lists")
    types = [kinds[0] for _, kinds in element.properties]
    if is_text:
        columns, stop = text_columns(path, start, element.count, types, is_last)
    else:
        columns = packed_columns(path, start, element.count, types)
        stop = start + element.count * sum(kind.itemsize for kind in types)
    return dict(zip(standard_names(name for name, _ in element.properties), columns)), stop


def _polygons(path: Path, start: int, element: _Element, is_text: bool) -> tuple[Ints, int]:
    """An element's lists of vertex indices as triangles, and the offset after it."""
    with path.open("rb") as file:
        file.seek(start)
        data = file.read()
    if element.count > len(data):
        raise ValueError(f"it claims {element.count:,} of {element.name}")
    polygons: dict[int, list] = {}
    if is_text:
        *lines, rest = (data + b"\n").split(b"\n", element.count)
        if len(lines) < element.count:
            raise ValueError(f"it ends within {element.name}")
        end = len(data) - len(rest) + 1
        skipped = next((n for n, (name, _) in enumerate(element.properties) if name.startswith("vertex_ind")), -1)
        for words in map(bytes.split, lines if skipped >= 0 else ()):
            corners = int(words[skipped])
            polygons.setdefault(corners, []).append([int(word) for word in words[skipped + 1 :][:corners]])
    else:
        end = _packed_polygons(data, element, polygons)
    fans = [
        np.array(rows, np.int64).reshape(-1, corners)[:, [[0, i, i + 1] for i in range(1, corners - 1)]].reshape(-1, 3)
        for corners, rows in polygons.items()
        if 3 <= corners <= 1000
    ]
    return np.concatenate([np.empty((0, 3), np.int64), *fans]), start + end


def _packed_polygons(data: bytes, element: _Element, polygons: dict[int, list]) -> int:
    """Walk the rows one by one, unless all have the lengths of the first and can be taken at once."""
    end = 0
    for row in range(element.count):
        layout: list[tuple[str, np.dtype, tuple[int, ...]]] = []
        lengths, indices = {}, None
        for name, kinds in element.properties:
            length = 1
            if len(kinds) == 2:
                length = lengths[f"f{len(layout)}"] = count_of(np.frombuffer(data, kinds[0], 1, end)[0])
                layout.append(("", kinds[0], ()))
                end += kinds[0].itemsize
            values = np.frombuffer(data, kinds[-1], length, end)
            if name.startswith("vertex_ind"):
                indices = f"f{len(layout)}", length
                polygons.setdefault(length, []).append(values)
            layout.append(("", kinds[-1], (length,)))
            end += values.nbytes
        if row == 0 and end * element.count <= len(data):
            rows = np.frombuffer(data, layout, element.count)
            if all((rows[name] == length).all() for name, length in lengths.items()):
                polygons |= {indices[1]: [rows[indices[0]]]} if indices else {}
                return rows.nbytes
    return end


def write(scan: Scan, path: Path, added: Mapping[str, Array]) -> None:
    """Binary, with float64 coordinates. CloudCompare loads a field unasked only if its name starts with `scalar_`."""
    columns = dict(zip(AXES, scan.xyz().T)) | numeric(flat_columns(scan, added))
    codes = [code if (code := values.dtype.str[1:]) in _NAMES else "f8" for values in columns.values()]
    lines = ["ply", "format binary_little_endian 1.0"]
    if scan.crs:
        from hbim.clouds.crs import portable_wkt

        # RPly, which CloudCompare reads with, gives up on a comment of more than 1024 bytes.
        lines += [_CRS_COMMENT + piece for piece in re.findall(".{1,200}", portable_wkt(scan.crs))]
    lines.append(f"element vertex {len(scan)}")
    for name, code in zip(columns, codes):
        name = name if name in (*AXES, *COLOURS, *NORMALS) else "scalar_" + re.sub(r"\s", "_", name)
        lines.append(f"property {_NAMES.get(code, 'double')} {name}")
    with path.open("wb") as file:
        file.write("\n".join([*lines, "end_header\n"]).encode())
        for rows in spill.blocks(len(scan), spill.WRITTEN_ROWS):
            block = [values[rows] for values in columns.values()]
            file.write(np.rec.fromarrays(block, dtype=[("", f"<{code}") for code in codes]).data)
