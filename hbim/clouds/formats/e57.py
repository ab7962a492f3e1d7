"""Read and write E57 through pye57's libe57 layer, whose high-level readers drop fields and narrow colours."""

import logging
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import libe57
from pye57.utils import get_fields

from hbim.clouds.crs import declared_crs, portable_wkt
from hbim.clouds.formats.fields import flat_columns, numeric
from hbim.clouds.names import AXES, COLOURS, standard_names
from hbim.clouds.part import Part, damaged, part_from_columns, posed, too_few
from hbim.clouds.scan import Scan
from hbim.clouds.transform import in_upright_metres
from hbim.core import spill
from hbim.core.arrays import Array, Floats
from hbim.core.resources import require_room

log = logging.getLogger(__name__)
_E57_NAMES = {
    **{axis: f"cartesian{axis.upper()}" for axis in AXES},
    **{name: f"color{name.title()}" for name in COLOURS},
    **{f"n{axis}": f"nor:normal{axis.upper()}" for axis in AXES},
    **{name: name for name in ("intensity", "rowIndex", "columnIndex", "returnIndex", "returnCount", "timeStamp")},
}
_OUR_NAMES = {theirs: ours for ours, theirs in _E57_NAMES.items()}
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")


def read(path: Path) -> Iterator[Part]:
    path.open("rb").close()  # libe57 would call a file that we may not read damaged.
    try:
        with closing(libe57.ImageFile(str(path), "r")) as image:
            crs, scans = declared_crs(_value(image.root(), "coordinateMetadata", ""), path), image.root()["data3D"]
            for index in range(scans.childCount()):
                if scans[index]["points"].childCount():
                    yield _station(image, scans[index], path, crs)
    except libe57.E57Exception as error:
        raise damaged(path, str(error).strip().splitlines()[0]) from error


def _value(node: Any, name: str, default: Any) -> Any:
    if not node.isDefined(name):
        return default
    return node[name].scaledValue() if isinstance(node[name], libe57.ScaledIntegerNode) else node[name].value()


def _station(image: Any, node: Any, path: Path, crs: Any) -> Part:
    raw = _records(image, node["points"], path)
    state, range_state = raw.pop("cartesianInvalidState", None), raw.pop("sphericalInvalidState", None)
    is_station = node.isDefined("pose") or "rowIndex" in raw or _SPHERICAL[0] in raw
    if "cartesianX" not in raw and all(name in raw for name in _SPHERICAL):
        raw |= dict(zip(AXES, spill.mapped(_cartesian, *map(raw.pop, _SPHERICAL)).T))
        state = None
    state = range_state if state is None else state
    names = standard_names(_OUR_NAMES.get(name, name.rpartition(":")[2]) for name in raw)
    columns = dict(zip(names, raw.values()))
    if "returnIndex" in columns and "returnCount" in columns:
        columns["return_number"] = spill.mapped(lambda index: index + 1, columns.pop("returnIndex"))
        columns["number_of_returns"] = columns.pop("returnCount")
    translation = np.array([_value(node, f"pose/translation/{axis}", 0.0) for axis in AXES])
    if all(axis in columns for axis in AXES):
        columns |= posed(columns, _rotation(node, path), translation)
    return part_from_columns(
        path,
        columns,
        None if state is None else spill.mapped(np.logical_not, state),
        crs=crs,
        units_m=(1.0, 1.0),
        stations=translation[None][: int(is_station)],
        colour_top=_value(node, "colorLimits/colorRedMaximum", None),
    )


def _cartesian(*spherical: Array) -> Floats:
    distance, azimuth, elevation = (values.astype(np.float64, copy=False) for values in spherical)
    level = distance * np.cos(elevation)
    return np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), distance * np.sin(elevation)])


def _records(image: Any, points: Any, path: Path) -> dict[str, Array]:
    """Every numeric field, each in the narrowest type that holds it."""
    prototype, count = libe57.StructureNode(points.prototype()), points.childCount()
    types, bits = {}, 0
    for name in get_fields(prototype):
        node = prototype[name]
        if isinstance(node, libe57.FloatNode):
            types[name] = "f" if node.precision() == libe57.E57_SINGLE else "d"
            bits += 8 * np.dtype(types[name]).itemsize
        elif isinstance(node, libe57.IntegerNode | libe57.ScaledIntegerNode):
            low, high = node.minimum(), node.maximum()
            fitting = (code for code in "BHhq" if np.iinfo(code).min <= low and high <= np.iinfo(code).max)
            types[name] = next(fitting) if isinstance(node, libe57.IntegerNode) else "d"
            bits += (high - low).bit_length()
    if count > (held := 8 * path.stat().st_size // max(bits, 1)):
        raise too_few(path, count, held)
    row_size = sum(np.dtype(code).itemsize for code in types.values())
    require_room(count, row_size + 24, path)
    arrays = {name: spill.zeros(count, code) for name, code in types.items()}
    is_whole = count <= spill.BLOCK_ROWS
    buffers = arrays if is_whole else {name: np.empty(spill.BLOCK_ROWS, code) for name, code in types.items()}
    reader = points.reader(_buffers(image, buffers))
    try:
        for block in spill.blocks(count):
            if (held := block.start + reader.read()) < block.stop:
                raise too_few(path, count, held)
            for name in () if is_whole else arrays:
                arrays[name][block] = buffers[name][: block.stop - block.start]
    finally:
        reader.close()
    return arrays


def _buffers(image: Any, arrays: Mapping[str, Array]) -> Any:
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in arrays.items():
        buffers.append(libe57.SourceDestBuffer(image, name, values, len(values), True, True, values.itemsize))
    return buffers


def _rotation(node: Any, path: Path) -> Floats:
    if not node.isDefined("pose/rotation"):
        return np.eye(3)
    quaternion = np.array([_value(node, f"pose/rotation/{name}", 0.0) for name in "wxyz"])
    if not (length := np.linalg.norm(quaternion)) > 1e-9:
        log.warning("A scan in %s has a zero quaternion for its rotation, and is taken as not rotated.", path)
        return np.eye(3)
    w, x, y, z = quaternion / length
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


def write(scan: Scan, path: Path, added: Mapping[str, Array]) -> None:
    """One E57 scan for each part, posed at its station. Fields that E57 lacks go in an extension."""
    if scan.crs is None and (scan.units_m, scan.up) != ((1, 1), "z"):
        scan = in_upright_metres(scan)  # Without a CRS to say otherwise, that is how every reader takes E57.
    try:
        image = libe57.ImageFile(str(path), "w")
        try:
            scans = _write_root(image, scan)
            image.extensionsAdd("nor", "http://www.libe57.org/E57_NOR_surface_normals.txt")
            image.extensionsAdd("hbim", "urn:hbim:e57:fields")
            columns = numeric(flat_columns(scan, added))
            for part, span in scan.spans():
                own = {name: values[span] for name, values in columns.items() if part.brightest or name not in COLOURS}
                _write_station(image, scans, part, own)
            image.close()
        finally:
            image.cancel()
    except libe57.E57Exception as error:
        raise OSError(str(error).strip().splitlines()[0]) from error


def _write_root(image: Any, scan: Scan) -> Any:
    """Fill in the file's own facts, and return its empty list of scans."""
    image.extensionsAdd("", libe57.E57_V1_0_URI)
    scans = libe57.VectorNode(image, True)
    facts = {
        "formatName": "ASTM E57 3D Imaging Data File",
        "guid": f"{{{uuid.uuid4()}}}",
        "versionMajor": 1,
        "versionMinor": 0,
        "coordinateMetadata": portable_wkt(scan.crs) if scan.crs else "",
        "data3D": scans,
        "images2D": libe57.VectorNode(image, True),
    }
    _structure(image, facts, image.root())
    return scans


def _structure(image: Any, values: Mapping[str, Any], node: Any = None) -> Any:
    node = libe57.StructureNode(image) if node is None else node
    kinds = {str: libe57.StringNode, float: libe57.FloatNode, int: libe57.IntegerNode, dict: _structure}
    for name, value in values.items():
        node.set(name, kinds[type(value)](image, value) if type(value) in kinds else value)
    return node


def _write_station(image: Any, scans: Any, part: Part, fields: dict[str, Array]) -> None:
    station = part.stations[0] if len(part.stations) == 1 else np.zeros(3)
    columns: dict[str, Array] = {}
    prototype = {}
    for name, values in (
        dict(zip(AXES, spill.computed(lambda rows: part.xyz(rows) - station, len(part)).T)) | fields
    ).items():
        name = _E57_NAMES.get(name) or "hbim:" + re.sub(r"[^\w.-]|^(?=[\d.-])", "_", name, flags=re.A)
        name += "_" * (name in columns) * len(columns)
        if values.dtype.kind == "f":
            precision = libe57.E57_SINGLE if values.itemsize == 4 else libe57.E57_DOUBLE
            prototype[name] = libe57.FloatNode(image, 0.0, precision)
        else:
            low, high = (0, 255) if values.dtype == np.uint8 else map(int, spill.extremes(values))
            prototype[name] = libe57.IntegerNode(image, low, low, high)
        columns[name] = values
    facts: dict[str, Any] = {"guid": f"{{{uuid.uuid4()}}}", "name": f"Scan {scans.childCount() + 1}"}
    ends = ("Minimum", "Maximum")
    corners = zip(ends, (part.bounds() - station).tolist())
    facts["cartesianBounds"] = {axis + end: value for end, corner in corners for axis, value in zip(AXES, corner)}
    if len(part.stations) == 1:
        rotation = dict(zip("wxyz", (1.0, 0.0, 0.0, 0.0)))
        facts["pose"] = {"rotation": rotation, "translation": dict(zip(AXES, station.tolist()))}
    if "colorRed" in columns:
        facts["colorLimits"] = {_E57_NAMES[name] + end: top for name in COLOURS for end, top in zip(ends, (0, 255))}
    if "intensity" in columns:
        limits = map(float, spill.extremes(spill.mapped(np.nan_to_num, columns["intensity"])))
        facts["intensityLimits"] = dict(zip(("intensityMinimum", "intensityMaximum"), limits))
    points = libe57.CompressedVectorNode(image, _structure(image, prototype), libe57.VectorNode(image, True))
    scans.append(_structure(image, facts | {"points": points}))
    codes = {name: "q" if values.dtype.kind != "f" else "d" for name, values in columns.items()}
    arrays = {name: np.empty(min(len(part), spill.WRITTEN_ROWS), code) for name, code in codes.items()}
    writer = points.writer(_buffers(image, arrays))
    try:
        for rows in spill.blocks(len(part), spill.WRITTEN_ROWS):
            for name, values in columns.items():
                arrays[name][: rows.stop - rows.start] = values[rows]
            writer.write(rows.stop - rows.start)
    finally:
        writer.close()
