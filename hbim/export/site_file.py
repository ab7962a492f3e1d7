"""site.json: a Site's fields as plain JSON, so that every export can be made again without the scan."""

import json
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from datetime import datetime
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
import orjson

from hbim.core.arrays import Floats, Ints
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, require_file, staged_file
from hbim.core.memory import uncollected
from hbim.core.shapes import Mesh, Shape
from hbim.core.site import Site
from hbim.export.run_files import SITE

FORMAT = "hbim-site"
FORMAT_VERSION = 1

_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def write_site(site: Site, path: PathLike) -> None:
    """Write the site exactly, one element to a line so that two runs can be compared."""
    data = {"format": FORMAT, "format_version": FORMAT_VERSION} | _plain(site)
    elements = data.pop("elements")
    with staged_file(Path(path)) as staged, staged.open("wb") as file:
        file.write(b"{\n")
        file.writelines(b"%s:%s,\n" % (_dumped(name), _dumped(value)) for name, value in data.items())
        file.write(b'"elements":[')
        file.writelines(b"%s\n%s" % (b"," * (row > 0), _dumped(element)) for row, element in enumerate(elements))
        file.write(b"\n]}\n")


def site_path(path: PathLike) -> Path:
    """The site file that a path names: itself, or the one in a run's folder."""
    path = Path(path)
    if not path.is_dir():
        return path
    if not (path / SITE).exists():
        raise HbimError(f"The folder {path} has no {SITE}. Name the output folder of `hbim run`.")
    return path / SITE


@uncollected()
def read_site(path: PathLike) -> Site:
    """Read a site file, or the one in a run's folder."""
    path = site_path(path)
    require_file(path, "site")
    try:
        data = json.loads(path.read_bytes(), object_hook=_packed)
    except ValueError as error:
        raise HbimError(f"The site {path} is not whole JSON ({error}). Name the folder of an `hbim run`.") from error
    if not isinstance(data, dict) or data.pop("format", None) != FORMAT:
        raise HbimError(f"{path} is not an hbim site file. Name the output folder of `hbim run`.")
    if (version := data.pop("format_version", None)) != FORMAT_VERSION:
        raise HbimError(
            f"The site {path} has format version {version!r}, and this hbim reads {FORMAT_VERSION}. "
            "Use the hbim that wrote it, or run the scan again."
        )
    try:
        site = _built(Site, data, "site")
        _check_sense(site)
    except ValueError as error:
        raise HbimError(f"In {path}, {error}. Correct it, or run the scan again.") from error
    return site


def _dumped(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _plain, orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:  # It takes neither a huge integer nor a file name that is not valid Unicode.
        return json.dumps(value, default=_plain, allow_nan=False, separators=(",", ":")).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    data = {name: getattr(value, name) for name in _hints(type(value))}
    return {"type": type(value).__name__} | data if isinstance(value, Shape) else data


def _packed(data: dict[str, Any]) -> dict[str, Any]:
    """A mesh's rows become arrays as soon as they are read: as lists, a large site's would take gigabytes."""
    if data.get("type") == "Mesh":
        with suppress(KeyError, ValueError):  # `_built` says where the fault is.
            data |= {name: _array(kind, data[name], name) for name, kind in _hints(Mesh).items()}
    return data


def _built(kind: Any, data: Any, where: str) -> Any:
    """Turn JSON data into the annotated type `kind`, or say where it does not fit."""
    if type(data) is kind and (kind is not float or math.isfinite(data)):
        return data
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return data
    if kind in (Floats, Ints):
        return _array(kind, data, where)
    if origin in (Union, UnionType):
        options = [option for option in arguments if option is not NoneType]
        if data is None and NoneType in arguments:
            return None
        name = data.get("type") if isinstance(data, dict) else type(data).__name__
        return _built(next((option for option in options if option.__name__ == name), options[0]), data, where)
    if origin is tuple and isinstance(data, list):
        kinds = arguments[:1] * len(data) if arguments[-1] is ... else arguments
        if len(kinds) != len(data):
            raise ValueError(f"{where} needs {len(kinds)} values and has {len(data)}")
        return tuple(_built(kinds[i], item, f"{where}[{i}]") for i, item in enumerate(data))
    if origin is Mapping and isinstance(data, dict):
        return {arguments[0](key): _built(arguments[1], item, f"{where}.{key}") for key, item in data.items()}
    if is_dataclass(kind) and isinstance(data, dict):
        return _record(kind, data, where)
    if kind is float and type(data) is int:
        return float(data)
    if kind is int and type(data) is float and data.is_integer():
        return int(data)
    raise ValueError(f"{where} cannot be {json.dumps(data, default=_plain)[:60]}")


def _array(kind: Any, data: Any, where: str) -> Any:
    try:
        array = np.asarray(data, np.float64 if kind == Floats else np.int64)
    except TypeError, ValueError, OverflowError:
        array = np.empty(0)
    if array.ndim != 2 or not np.isfinite(array).all():
        raise ValueError(f"{where} must be rows of numbers, all of one length")
    return array


def _record(kind: Any, data: dict[str, Any], where: str) -> Any:
    hints = _hints(kind)
    given = {name: item for name, item in data.items() if name != "type"}
    for name in given.keys() - hints.keys():
        nearest = "".join(f" (is it {match}?)" for match in get_close_matches(name, hints, 1))
        raise ValueError(f"{where} has the unknown field {name}{nearest}")
    for field in fields(kind):
        if field.name not in given and field.default is MISSING and field.default_factory is MISSING:
            raise ValueError(f"{where} lacks the field {field.name}")
    record = kind(**{name: _built(hints[name], item, f"{where}.{name}") for name, item in given.items()})
    if isinstance(record, Mesh) and not (
        record.vertices_m.shape[1] == record.faces.shape[1] == 3
        and 0 <= record.faces.min() <= record.faces.max() < len(record.vertices_m)
    ):
        raise ValueError(f"{where} needs vertices of three numbers, and faces that each name three of them")
    return record


def _check_sense(site: Site) -> None:
    storeys = [storey for building in site.buildings for storey in building.storeys]
    known = {storey.global_id for storey in storeys} | {element.global_id for element in site.elements}
    known |= {space.global_id for storey in storeys for space in storey.spaces}
    if site.provenance.created:
        datetime.fromisoformat(site.provenance.created)
    for stead in site.retired:
        if stead.outline_m.shape[1] != 2 or len(stead.outline_m) < 3:
            raise ValueError(f"the retired {stead.name} needs an outline of three or more points in plan")
    for element in site.elements:
        if not element.shapes:
            raise ValueError(f"the element {element.name} has no shape")
        for link in (element.storey, element.host, *element.spaces):
            if link is not None and link not in known:
                raise ValueError(f"the element {element.name} refers to {link}, which the site does not hold")
