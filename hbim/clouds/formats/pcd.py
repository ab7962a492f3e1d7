"""Read PCD: ascii, binary and binary_compressed."""

import struct
from collections.abc import Iterator
from pathlib import Path

import lzf
import numpy as np

from hbim.clouds.formats.records import count_of, header_lines, packed_columns, text_columns
from hbim.clouds.names import standard_names
from hbim.clouds.part import Part, damaged, part_from_columns, too_few
from hbim.core.arrays import Array
from hbim.core.memory import require_memory

_LZF_MOST_GROWTH = 90  # Three bytes can stand for 264.
_KINDS = {"F": "f", "I": "i", "U": "u"}
_MOST_VALUES = 1000


def read(path: Path) -> Iterator[Part]:
    with path.open("rb") as file:
        header = {line.split()[0].upper(): line.split()[1:] for line in header_lines(file, "data", path)}
        start = file.tell()
    try:
        names = header.get("FIELDS") or header["COLUMNS"]
        repeats = [count_of(word) for word in header.get("COUNT", ["1"] * len(names))]
        kinds = zip(header["TYPE"], header["SIZE"], names, strict=True)
        types = [np.dtype(f"<{_KINDS[kind.upper()]}{int(size)}") for kind, size, _ in kinds]
        if len(repeats) != len(names) or not all(repeats) or sum(repeats) > _MOST_VALUES:
            raise ValueError(f"COUNT must give each field a value, up to {_MOST_VALUES} in all")
        if "POINTS" in header:
            count = count_of(header["POINTS"][0])
        else:
            count = count_of(header["WIDTH"][0]) * count_of(header["HEIGHT"][0])
        station = np.array(header.get("VIEWPOINT", [0] * 3)[:3], np.float64).reshape(1, 3)
        columns = _columns(path, start, header["DATA"][0].lower(), count, types, repeats)
    except (ValueError, LookupError, TypeError, struct.error) as error:
        raise damaged(path, f"its header does not describe its data ({str(error)[:100]})") from error
    fields: dict[str, Array] = {}
    for name, own, kind, values in zip(standard_names(names), names, types, columns):
        if own.lower() in ("rgb", "rgba") and kind.itemsize == 4 and values.ndim == 1:
            fields |= _unpacked(values, kind)
        elif own != "_":  # PCL's name for padding.
            fields[name] = values
    yield part_from_columns(path, fields, stations=station[: int(station.any() and np.isfinite(station).all())])


def _columns(
    path: Path, start: int, encoding: str, count: int, types: list[np.dtype], repeats: list[int]
) -> list[Array]:
    shaped = [kind if repeat == 1 else np.dtype((kind, repeat)) for kind, repeat in zip(types, repeats)]
    if encoding == "binary":
        return packed_columns(path, start, count, shaped)
    if encoding == "ascii":
        flat = [kind for kind, repeat in zip(types, repeats) for _ in range(repeat)]
        values = iter(text_columns(path, start, count, flat, is_last=True)[0])
        return [next(values) if n == 1 else np.column_stack([next(values) for _ in range(n)]) for n in repeats]
    if encoding != "binary_compressed":
        raise ValueError(f"DATA {encoding} is unknown")
    with path.open("rb") as file:
        file.seek(start)
        packed_size, size = struct.unpack("<II", file.read(8))
        packed = file.read(min(packed_size, path.stat().st_size))
    row_size = sum(kind.itemsize for kind in shaped)
    if count > (held := min(size, len(packed) * _LZF_MOST_GROWTH) // row_size):
        raise too_few(path, count, held)
    require_memory(2 * count * row_size, f"Reading {count:,} points from {path}")
    data = lzf.decompress(packed, count * row_size) if count else b""
    if data is None or len(data) != count * row_size:
        raise ValueError("the compressed points have another size")
    # Compression stores the fields one after another.
    offsets = np.cumsum([0, *(count * kind.itemsize for kind in shaped)])
    return [np.frombuffer(data, kind, count, offset) for kind, offset in zip(shaped, offsets)]


def _unpacked(colour: Array, kind: np.dtype) -> dict[str, Array]:
    """Colour packed in four bytes. Text gives them as an integer or as the float with those bits."""
    if colour.dtype != kind:
        with np.errstate(all="ignore"):
            colour = np.nan_to_num(colour)
            is_integer = kind.kind != "f" or bool((colour == np.rint(colour)).all() and (np.abs(colour) < 2**32).all())
            colour = colour.astype(np.int64).astype("<u4") if is_integer else colour.astype("<f4")
    blue, green, red, _ = colour[:, None].view(np.uint8).T
    return {"red": red, "green": green, "blue": blue}
