"""Read LAS, LAZ and COPC. The records stay as stored, and fields are views of them."""

import io
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs
import numpy as np
from pyproj import CRS

from hbim.clouds import taxonomy_record
from hbim.clouds.crs import crs_units_m, declared_crs, stated_crs, with_units
from hbim.clouds.formats.records import packed_records
from hbim.clouds.options import UNITS_M
from hbim.clouds.part import FARTHEST, Part, Rows, damaged, too_few
from hbim.core import spill
from hbim.core.arrays import Array
from hbim.core.errors import HbimError
from hbim.core.resources import require_room

_TAXONOMY = taxonomy_record.USER, taxonomy_record.NUMBER
_GEOTIFF_UNITS_M = {9001: UNITS_M["m"], 9002: UNITS_M["ft"], 9003: UNITS_M["us-ft"]}


@dataclass(frozen=True, eq=False)
class LasFields(Mapping[str, Array]):
    """Fields unpacked on request, and the raw records for the writer. `crs` is the one that the header declares."""

    header: laspy.LasHeader
    records: Array
    crs: CRS | None

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.header.point_format.dimension_names if name not in ("X", "Y", "Z"))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __contains__(self, name: object) -> bool:
        return name in list(iter(self))

    def __getitem__(self, name: str) -> Array:
        header = self.header

        def unpacked(records: Array) -> Array:
            points = laspy.ScaleAwarePointRecord(records, header.point_format, header.scales, header.offsets)
            return np.asarray(points[name])

        is_stored_as_is = np.may_share_memory(unpacked(self.records[:1]), self.records)
        values = unpacked(self.records) if is_stored_as_is else spill.mapped(unpacked, self.records)
        return values[:, 0] if values.shape[1:] == (1,) else values

    def take(self, rows: Rows) -> LasFields:
        # As opaque bytes, records are copied whole instead of field by field.
        whole = self.records.view(f"V{self.records.itemsize}")
        return LasFields(self.header, spill.take(whole, rows).view(self.records.dtype), self.crs)


def read(path: Path) -> Iterator[Part]:
    with path.open("rb") as file:
        try:
            header = _header(file, path)
            records = _decompressed(file, header, path) if header.are_points_compressed else _plain(header, path)
        except HbimError, KeyboardInterrupt, SystemExit:
            raise
        except BaseException as error:  # A panic in the Rust decoder is no Exception.
            raise damaged(path, str(error) or type(error).__name__) from error
    if not (np.abs([header.scales, header.offsets]) < FARTHEST).all() or not header.scales.all():
        raise damaged(path, "its header has no usable scale and offset")
    crs, units_m = _reference(header, path)
    axes = records["X"], records["Y"], records["Z"]
    scale, offset = tuple(header.scales.tolist()), tuple(header.offsets.tolist())
    stored = b"".join(one.record_data for one in header.vlrs if (one.user_id, one.record_id) == _TAXONOMY)
    yield Part(path, axes, LasFields(header, records, crs), scale, offset, crs, units_m, taxonomy_json=stored)


def _header(file: BinaryIO, path: Path) -> laspy.LasHeader:
    """laspy trusts the header's counts, so those that it would loop over are checked against the size first."""
    size, start = path.stat().st_size, file.read(247).ljust(247, b"\0")
    if start[:4] != b"LASF":
        raise HbimError(f"The scan {path} is not a LAS or LAZ file: it lacks their signature. Check its suffix.")
    points_at, record_count = struct.unpack_from("<II", start, 96)
    extended_at, extended_count = struct.unpack_from("<QI", start, 235) if start[25] >= 4 else (0, 0)
    if size < max(points_at, 227) or 54 * record_count > points_at:
        raise damaged(path, "it ends inside its header")
    if extended_count and extended_at + 60 * extended_count > size:
        raise damaged(path, "it ends before the records that follow its points")
    file.seek(0)
    header = laspy.LasHeader.read_from(file, read_evlrs=True)
    dimensions = header.point_format.dimensions
    for number, dimension in enumerate(dimensions):
        if not dimension.name:  # laspy cannot give the values of an extra field with no name.
            dimensions[number] = dimension._replace(name=f"field_{number}")
    header.point_count = header.point_count or struct.unpack_from("<I", start, 107)[0]  # Some fill only the old count.
    return header


def _plain(header: laspy.LasHeader, path: Path) -> Array:
    end = header.start_of_first_evlr if header.number_of_evlrs else path.stat().st_size
    if header.point_count > (held := (end - header.offset_to_point_data) // header.point_format.size):
        raise too_few(path, header.point_count, held)
    return packed_records(path, header.offset_to_point_data, header.point_count, header.point_format.dtype())


def _decompressed(file: BinaryIO, header: laspy.LasHeader, path: Path) -> Array:
    if header.point_count == 0:
        return np.empty(0, header.point_format.dtype())
    settings = header.vlrs.extract("LasZipVlr")[0].record_data
    usual = lazrs.LazVlr.new_for_compression(header.point_format.id, header.point_format.num_extra_bytes)
    if _items(settings) != _items(usual.record_data()):  # The decoder would panic, and print so before our message.
        raise damaged(path, "its settings for compression do not match its kind of points")
    # LASzip 1 had no chunks; there, no point takes less than a bit.
    counts = [8 * path.stat().st_size] if settings[0] == 1 else _chunk_counts(file, header, settings, path)
    if header.point_count > sum(counts):
        raise too_few(path, header.point_count, sum(counts))
    require_room(header.point_count, header.point_format.size, path)
    records = spill.zeros(header.point_count, header.point_format.dtype())
    file.seek(header.offset_to_point_data)
    # The parallel decoder allocates a whole chunk, whatever size the file claims for it.
    is_parallel = len(counts) > 1 and max(counts) <= header.point_count
    decoder_type = lazrs.ParLasZipDecompressor if is_parallel else lazrs.LasZipDecompressor
    try:
        decoder = decoder_type(file, settings)
        for block in spill.blocks(len(records)):
            decoder.decompress_many(records[block].view(np.uint8))
    except lazrs.LazrsError as error:
        raise damaged(path, f"its header claims {header.point_count:,} points, and fewer can be decoded") from error
    return records


def _items(settings: bytes) -> list[tuple[int, int]]:
    """The kind and the size of each item that a point is compressed as."""
    (count,) = struct.unpack_from("<H", settings, 32)
    return list(struct.iter_unpack("<HH2x", settings[34 : 34 + 6 * count]))


def _chunk_counts(file: BinaryIO, header: laspy.LasHeader, settings: bytes, path: Path) -> list[int]:
    """The most points that each chunk can hold, from the table that follows the last."""
    size = path.stat().st_size
    file.seek(header.offset_to_point_data)
    if (table_at := int.from_bytes(file.read(8), "little", signed=True)) == -1:  # Written to a pipe.
        file.seek(-8, io.SEEK_END)
        table_at = int.from_bytes(file.read(8), "little", signed=True)
    if not header.offset_to_point_data < table_at <= size - 8:
        raise damaged(path, f"it ends before the last of its {header.point_count:,} points")
    file.seek(table_at + 4)
    if int.from_bytes(file.read(4), "little") > size // 16:
        raise damaged(path, "its table of chunks is too long for the file")
    file.seek(header.offset_to_point_data)
    chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(settings))
    if sum(length for _, length in chunks) > size:
        raise damaged(path, "its chunks are longer than the file")
    return [count for count, _ in chunks]


def _reference(header: laspy.LasHeader, path: Path) -> tuple[CRS | None, tuple[float, float] | None]:
    """The CRS and units, from WKT or else from GeoTIFF keys, of which laspy reads neither heights nor units."""
    records = [record for record in (*header.vlrs, *(header.evlrs or ())) if record.user_id == "LASF_Projection"]
    crs = declared_crs(next((record.string for record in records if hasattr(record, "string")), ""), path)
    keys = {key.id: key.value_offset for record in records for key in getattr(record, "geo_keys", ())}
    plan_m, height_m = _GEOTIFF_UNITS_M.get(keys.get(3076, 0)), _GEOTIFF_UNITS_M.get(keys.get(4099, 0))
    if crs:
        plan_m, height_m = None, height_m if len(crs.axis_info) == 2 else None
    elif keys:
        code = keys.get(3072) or (keys.get(2048) if keys.get(1024) != 1 else None)
        try:
            crs = stated_crs(f"EPSG:{code}+{keys[4096]}") if 4096 in keys else None
        except HbimError:  # Many writers put a datum's or an ellipsoid's code where the vertical CRS belongs.
            crs = None
        crs = crs or declared_crs(f"EPSG:{code}", path)
    if crs is None:
        return None, (plan_m, height_m or plan_m) if plan_m else None
    own_plan_m, own_height_m = crs_units_m(crs)
    plan_m = plan_m or own_plan_m
    crs = with_units(crs, (plan_m, height_m or (own_height_m if len(crs.axis_info) > 2 else plan_m)))
    return crs, crs_units_m(crs)
