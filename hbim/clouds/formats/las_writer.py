"""Write LAS and LAZ. Records that were read from LAS are copied as bytes, with new fields appended."""

import logging
import math
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path

import laspy
import lazrs
import numpy as np
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

from hbim import __version__
from hbim.clouds import taxonomy_record
from hbim.clouds.crs import portable_wkt
from hbim.clouds.formats.fields import kept_names, numeric
from hbim.clouds.formats.las import LasFields
from hbim.clouds.names import COLOURS, find_name
from hbim.clouds.part import Part
from hbim.clouds.scan import Scan
from hbim.core import spill
from hbim.core.arrays import Array, Floats
from hbim.core.threads import core_count

log = logging.getLogger(__name__)
_LAZ_CHUNK = 50_000
_LARGEST = 2**31 - 1


def write(scan: Scan, path: Path, added: Mapping[str, Array]) -> None:
    header, is_raw = _header(scan, added)
    fresh = _add_fields(header, scan, added, is_raw)
    header.scales, header.offsets = _grid(scan)
    clamped = 0
    try:
        with laspy.open(path, "w", header=header, encoding_errors="replace") as writer:
            for whole, span in scan.spans():
                # Whole chunks for every core, yet small enough that the scan is never held twice.
                for rows in spill.blocks(len(whole), min(8 * _LAZ_CHUNK * core_count(), spill.BLOCK_ROWS)):
                    part = whole.take(rows)
                    points = _copied(part, header, is_raw, fresh)
                    if not is_raw and whole.brightest:
                        for name in COLOURS:
                            points.array[name] = whole.channel(name, rows, bits=16)
                    for name, values in fresh.items():
                        _assign(points, name, values[span][rows])
                    clamped += _place(points, part, header, is_raw)
                    writer.write_points(points)
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
    except lazrs.LazrsError as error:  # The compressor reports a full disk as its own error.
        raise OSError(str(error)) from error
    if clamped:
        log.warning("%d strays lie beyond the reach of LAS coordinates and are written at its edge.", clamped)


def _header(scan: Scan, added: Mapping[str, Array]) -> tuple[laspy.LasHeader, bool]:
    """The first input's header if every input's records fit it (then true), or else a new one of LAS 1.4."""
    inputs = [part.fields for part in scan.parts if isinstance(part.fields, LasFields)]
    formats = {fields.header.point_format.id for fields in inputs}
    is_raw = len(inputs) == len(scan.parts) and len(formats) == 1
    if is_raw and min(formats) < 6 and "classification" in added and spill.extremes(added["classification"])[1] > 31:
        is_raw = False
    if is_raw and len({part.brightest for part in scan.parts if len(scan.parts) > 1} - {None}) > 1:
        is_raw = False  # Colours of unlike depth must be brought to one.
    header = deepcopy(inputs[0].header) if inputs else laspy.LasHeader(version="1.4", point_format=6)
    if not is_raw:
        has_infrared, has_waves = scan.has_field("nir"), scan.has_field("wavepacket_index")
        format_id = (10 if scan.has_colour else 9) if has_waves else 8 if has_infrared else 7 if scan.has_colour else 6
        header.set_version_and_point_format(laspy.header.Version(1, 4), laspy.PointFormat(format_id))
    elif header.version.minor < 2:
        header.version = laspy.header.Version(1, 2)
    header.generating_software = f"hbim {__version__}"
    keeps_crs = is_raw and inputs[0].crs is scan.crs
    # COPC's index would describe chunks that no longer exist.
    stale = {"copc", taxonomy_record.USER} | (set() if keeps_crs else {"LASF_Projection", "liblas"})
    header.vlrs = [record for record in header.vlrs if record.user_id not in stale]
    header.evlrs = VLRList(record for record in header.evlrs or () if record.user_id not in stale)
    for piece in taxonomy_record.pieces(scan.taxonomy_json):
        header.vlrs.append(laspy.VLR(taxonomy_record.USER, taxonomy_record.NUMBER, taxonomy_record.DESCRIPTION, piece))
    if not keeps_crs:
        header.version = laspy.header.Version(1, max(4, header.version.minor))
        header.global_encoding.wkt = True
        if scan.crs:
            header.vlrs.append(WktCoordinateSystemVlr(portable_wkt(scan.crs)))
    return header, is_raw


def _add_fields(header: laspy.LasHeader, scan: Scan, added: Mapping[str, Array], is_raw: bool) -> dict[str, Array]:
    """Give every field a dimension. Returns, by dimension, the values that copying the records does not bring."""
    kept = kept_names(scan, added)
    extra = list(header.point_format.extra_dimension_names)
    standard = {dimension.name: dimension for dimension in header.point_format.standard_dimensions}
    formats = [part.fields.header.point_format for part in scan.parts if isinstance(part.fields, LasFields)]
    copied = [name for name in extra if is_raw and name in kept and all(one == formats[0] for one in formats)]
    header.remove_extra_dims([name for name in extra if name not in copied])
    copied += standard if is_raw else COLOURS if all(name in kept for name in COLOURS) else ()
    fields = {name: scan.field(name) for name in kept if name not in copied} | dict(added)
    if not is_raw:
        if "scan_angle_rank" in fields and "scan_angle" not in fields:
            fields["scan_angle"] = spill.mapped(lambda rank: np.rint(rank / 0.006), fields.pop("scan_angle_rank"))
        for name in ("return_number", "number_of_returns"):  # LAS 1.4 counts returns from 1.
            fields.setdefault(name, np.broadcast_to(np.uint8(1), len(scan)))
    fresh = {}
    for name, values in numeric(fields).items():
        own = name if name in standard else find_name(name, (other for other in standard if other not in kept))
        if own and own not in fresh and _fits(values, standard[own]):
            fresh[own] = values
            continue
        if own == "intensity" and values.ndim == 1 and own not in fresh:
            fresh[own] = _stretched(values)
        taken = {*header.point_format.dimension_names, *header.point_format.dtype().names, "x", "y", "z"}
        name = (f"{name}_original" if own or name in taken else name).encode()[:32].decode(errors="ignore")
        values = values.view(np.uint8) if values.dtype == bool else values
        is_wide = values.ndim > 1 and values.shape[1] > 3 and values.dtype != np.uint8
        for name_i, column in (
            ((f"{name[:24]}_{i}", row) for i, row in enumerate(values.T)) if is_wide else [(name, values)]
        ):
            while name_i in taken:
                name_i = f"{name_i.encode()[:24].decode(errors='ignore')}_{len(taken) + len(name_i)}"
            dtype = np.dtype((column.dtype.newbyteorder("<"), column.shape[1:]))
            header.add_extra_dim(laspy.ExtraBytesParams(name_i, dtype))
            fresh[name_i] = column
    return fresh


def _fits(values: Array, dimension: laspy.DimensionInfo) -> bool:
    if values.ndim != 1 or dimension.name in ("X", "Y", "Z"):
        return False
    if dimension.kind == laspy.DimensionKind.FloatingPoint:
        return True
    if values.dtype.kind == "f" and not spill.everywhere(lambda some: some == np.rint(some), values):
        return False
    least, greatest = spill.extremes(values)
    return bool(dimension.min <= least and greatest <= dimension.max)


def _stretched(intensity: Array) -> Array:
    """Intensity over LAS's 16 bits, for viewers; the scanner's own values go in a field beside it."""
    finite = spill.mapped(lambda some: np.nan_to_num(some, posinf=0, neginf=0), intensity)
    ends = spill.extremes(finite)
    return spill.mapped(lambda some: np.rint(np.interp(some, ends, (0, 65535))).astype(np.uint16), finite)


def _grid(scan: Scan) -> tuple[Floats, Floats]:
    """Scale and offset: the input's if all its points fit, or else a tenth of a millimetre about the median."""
    first = scan.parts[0]
    is_stored = all(part.axes[0].dtype == np.int32 for part in scan.parts)
    if is_stored and all((part.scale, part.offset) == (first.scale, first.offset) for part in scan.parts):
        return np.array(first.scale), np.array(first.offset)
    plan_m, height_m = scan.units_m
    plan_m = 111_000 if scan.crs and scan.crs.is_geographic else plan_m
    scale = 10.0 ** np.array([math.floor(math.log10(1e-4 / unit_m) + 1e-9) for unit_m in (plan_m, plan_m, height_m)])
    if is_stored:
        scale = np.abs([part.scale for part in scan.parts]).min(axis=0)
    sample = scan.sample_xyz()
    offset = np.array(first.offset) if is_stored else np.rint(np.median(sample, axis=0))
    reach = np.abs(scan.bounds() - offset).max(axis=0)
    # A millimetre is given up to reach a stray, but no more: the survey's precision matters and a stray's does not.
    scale = np.where((reach > scale * _LARGEST) & (reach <= 10 * scale * _LARGEST) & (not is_stored), 10 * scale, scale)
    body = np.quantile(np.abs(sample - offset), 0.99, axis=0)
    return scale * 10 ** np.ceil(np.log10(np.maximum(body / (scale * _LARGEST), 1))), offset


def _shared_bytes(source: np.dtype, target: np.dtype) -> int:
    """How far two record layouts agree."""
    end = 0
    for name, other in zip(source.names or (), target.names or ()):
        if name != other or source[name] != target[name]:
            break
        end += source[name].itemsize
    return end


def _copied(part: Part, header: laspy.LasHeader, is_raw: bool, fresh: Mapping[str, Array]) -> laspy.PackedPointRecord:
    records = np.zeros(len(part), header.point_format.dtype())
    if is_raw and isinstance(part.fields, LasFields):
        source = part.fields.records
        shared = _shared_bytes(source.dtype, records.dtype)
        records.getfield(f"V{shared}")[:] = source.getfield(f"V{shared}")
        for name in header.point_format.extra_dimension_names:
            if name not in fresh and records.dtype.fields[name][1] >= shared:
                records[name] = source[name]
    return laspy.PackedPointRecord(records, header.point_format)


def _assign(points: laspy.PackedPointRecord, name: str, values: Array) -> None:
    if name in points.array.dtype.names:
        points.array[name] = values
    else:
        points[name] = values.astype(np.uint8)  # A few bits of a byte that other fields share.


def _place(points: laspy.PackedPointRecord, part: Part, header: laspy.LasHeader, is_raw: bool) -> int:
    """Fill in the coordinates, and return how many points were out of reach."""
    if part.axes[0].dtype == np.int32 and (part.scale, part.offset) == (tuple(header.scales), tuple(header.offsets)):
        stored, beyond = part.axes, 0
        if is_raw:
            return 0
    else:
        steps = np.rint((part.xyz() - header.offsets) / header.scales)
        stored, beyond = tuple(steps.clip(-_LARGEST, _LARGEST).T), int((np.abs(steps) > _LARGEST).any(axis=1).sum())
    for name, values in zip("XYZ", stored):
        points.array[name] = values
    return beyond
