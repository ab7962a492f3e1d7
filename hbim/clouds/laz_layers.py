"""Relabel a LAZ 1.4 file without compressing its points again.

Point formats 6 to 10 compress each extra byte as a layer of its own. So only the labels need decoding, only `class_id`
needs encoding, and every other layer is copied. laspy is not used: importing it takes as long as all of that.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import lazrs
import numpy as np

from hbim.clouds import taxonomy_record
from hbim.clouds.sidecar import found_crs_file
from hbim.core import spill
from hbim.core.arrays import Ints
from hbim.core.files import staged_file
from hbim.core.threads import row_blocks
from hbim.taxonomy.tree import Taxonomy

_HEADER_BYTES, _DESCRIPTOR_BYTES = 375, 192
_RECORD_HEAD = struct.Struct("<H16sHH32s")
_LASZIP, _EXTRA = (b"laszip encoded", 22204), (b"LASF_Spec", 4)
_TAXONOMY = taxonomy_record.USER.encode(), taxonomy_record.NUMBER
_BYTES_ITEM = 14
_LAYERS_OF_ITEM = {10: 9, 11: 1, 12: 2, 13: 1}  # Point, colour, colour with infrared, wave packet.
_WIDTH_OF_TYPE = dict(enumerate((1, 1, 2, 2, 4, 4, 8, 8, 4, 8), 1))
_UINT16, _LABEL_TYPES = 3, {1: "u1", 3: "<u2", 4: "<i2"}

Records = list[tuple[tuple[bytes, int], bytes, bytes]]  # Each has its key, its description and its data.


class NotLayered(Exception):
    """The file is not of the plain kind that this module handles; the general reader reads it, or says why not."""


@dataclass(frozen=True, slots=True)
class _Field:
    """An extra dimension: its first byte among the extra bytes, and its descriptor."""

    start: int
    descriptor: bytes


class LayeredLaz:
    """The parts of a `Scan` that relabelling needs."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = path.name, path
        # A CRS in a file beside the scan must be moved into the output's header.
        _require(path.is_file() and not found_crs_file(path))
        try:
            with path.open("rb") as file:
                self._read_head(file, path.stat().st_size)
        except (OSError, KeyError, ValueError, struct.error, lazrs.LazrsError) as error:
            raise NotLayered from error

    def _read_head(self, file: io.BufferedReader, size: int) -> None:
        self._header = header = file.read(_HEADER_BYTES)
        header_bytes, self._points_at, count, _, self._point_bytes = struct.unpack_from("<HIIBH", header, 94)
        waves_at, self._extended_at, extended, self._count = struct.unpack_from("<QQIQ", header, 227)
        _require(header[:4] + header[24:26] == b"LASF\1\4" and header_bytes == _HEADER_BYTES and not waves_at)
        self._extended_at = self._extended_at if extended else size
        self._records: Records = []
        for _ in range(count):
            _, user, number, length, description = _RECORD_HEAD.unpack(file.read(_RECORD_HEAD.size))
            self._records.append(((user.rstrip(b"\0"), number), description, file.read(length)))
        self._settings = self._data(_LASZIP)
        compressor, self._chunk_points = struct.unpack_from("<H10xI", self._settings)
        self._items = list(struct.iter_unpack("<HHH", self._settings[34:]))
        _require(all(version == 3 for _, _, version in self._items))
        _require(compressor == 3 and 0 < self._chunk_points <= 1 << 20 and self._count > 0)  # COPC's chunks vary.
        self._core_layers = sum(_LAYERS_OF_ITEM[kind] for kind, _, _ in self._items if kind != _BYTES_ITEM)
        self._extra_bytes = sum(width for kind, width, _ in self._items if kind == _BYTES_ITEM)
        self._fields, start = {}, 0
        for (descriptor,) in struct.iter_unpack(f"{_DESCRIPTOR_BYTES}s", self._data(_EXTRA)):
            self._fields[descriptor[4:36].partition(b"\0")[0].decode()] = _Field(start, descriptor)
            start += _WIDTH_OF_TYPE[descriptor[2]]
        _require(start == self._extra_bytes and sum(width for _, width, _ in self._items) == self._point_bytes)
        # Other spellings of a field's name are for the general reader to match.
        _require(all(re.fullmatch(r"(?!scalar|classid$)[a-z]+(_[a-z]+)*", name) for name in self._fields))
        _require("class_id" not in self._fields or self._fields["class_id"].descriptor[2] == _UINT16)
        file.seek(self._points_at)
        (table_at,) = struct.unpack("<q", file.read(8))
        _require(self._points_at < table_at <= self._extended_at - 8 and self._extended_at <= size)
        file.seek(table_at + 4)
        _require(struct.unpack("<I", file.read(4))[0] == -(-self._count // self._chunk_points) < size)
        file.seek(self._points_at)
        self._chunk_bytes = [length for _, length in lazrs.read_chunk_table(file, lazrs.LazVlr(self._settings))]
        _require(self._points_at + 8 + sum(self._chunk_bytes) == table_at)

    def _data(self, key: tuple[bytes, int]) -> bytes:
        return b"".join(data for each, _, data in self._records if each == key)

    @cached_property
    def taxonomy(self) -> Taxonomy | None:
        """The taxonomy of `class_id`, if the file carries it."""
        return taxonomy_record.unpacked(self._data(_TAXONOMY), self.name)

    def has_field(self, name: str) -> bool:
        return name in self._fields or name == "classification"

    def labels(self, name: str, taxonomy: Taxonomy) -> Ints:
        """A field of small whole numbers with no scale or offset. The mapping checks them against `taxonomy`."""
        field = self._fields.get(name)
        if not field or field.descriptor[2] not in _LABEL_TYPES or field.descriptor[3] & 0b11000:
            raise NotLayered
        at = self._point_bytes - self._extra_bytes + field.start
        formats = ["u1", _LABEL_TYPES[field.descriptor[2]]]
        layout = np.dtype(
            {"names": ["flags", "id"], "formats": formats, "offsets": [15, at], "itemsize": self._point_bytes}
        )
        labels = spill.zeros(self._count, layout["id"])
        block = np.zeros(min(self._count, 16 * self._chunk_points), layout)
        for _ in self._chunks():  # Each is checked, since the decoder trusts the sizes that a chunk states.
            pass
        with self._path.open("rb") as file:
            file.seek(self._points_at)
            selection = lazrs.DecompressionSelection(lazrs.SELECTIVE_DECOMPRESS_ALL_EXTRA_BYTES)
            decoder = lazrs.ParLasZipDecompressor(file, self._settings, selection)
            for rows in spill.blocks(self._count, len(block)):
                points = block[: rows.stop - rows.start]
                try:
                    decoder.decompress_many(points.view(np.uint8))
                except lazrs.LazrsError as error:
                    raise NotLayered from error
                # Each scanner channel has a coding context of its own, which a layer written alone cannot follow.
                _require(not (points["flags"] & 0b110000).any())
                labels[rows] = points["id"]
        return labels

    def _chunks(self) -> Iterator[tuple[bytes, list[bytes]]]:
        with self._path.open("rb") as file:
            file.seek(self._points_at + 8)
            for length, rows in zip(self._chunk_bytes, row_blocks(self._count, self._chunk_points)):
                layers = self._core_layers + self._extra_bytes
                yield _split(file.read(length), self._point_bytes, layers, rows.stop - rows.start)

    def write(self, path: Path, class_ids: Ints, taxonomy: Taxonomy) -> None:
        """Write the file with `class_id` added or replaced, and carrying `taxonomy`."""
        field = self._fields.get("class_id")
        start, replaced = (field.start, 2) if field else (self._extra_bytes, 0)
        extra_bytes = self._extra_bytes + 2 - replaced
        settings = self._with_items(
            [*(item[:2] for item in self._items if item[0] != _BYTES_ITEM), (_BYTES_ITEM, extra_bytes)]
        )
        records = self._new_records(settings, taxonomy)
        head = b"".join(_RECORD_HEAD.pack(0, *key, len(data), note) + data for key, note, data in records)
        point_at, layer_at, lengths = self._point_bytes - self._extra_bytes + start, self._core_layers + start, []
        runs = spill.blocks(self._count, 512 * self._chunk_points)
        encoded = (chunk for rows in runs for chunk in self._encoded(class_ids[rows]))
        with staged_file(path) as staged, staged.open("wb") as file, self._path.open("rb") as source:
            points_at = file.write(self._header + head)
            file.write(bytes(8))
            for (first, layers), (first_id, id_layers, count) in zip(self._chunks(), encoded):
                layers[layer_at : layer_at + replaced] = id_layers
                sizes = struct.pack(f"<{1 + len(layers)}I", count, *map(len, layers))
                first = first[:point_at] + first_id + first[point_at + replaced :]
                lengths.append((count, file.write(b"".join([first, sizes, *layers]))))
            table_at = file.tell()
            lazrs.write_chunk_table(file, lengths, lazrs.LazVlr(settings))
            extended_at = file.seek(0, io.SEEK_END)
            source.seek(self._extended_at)
            has_extended = file.write(source.read()) > 0
            for offset, form, values in (
                (96, "<II", (points_at, len(records))),
                (105, "<H", (self._point_bytes + 2 - replaced,)),
                (235, "<Q", (extended_at * has_extended,)),
                (points_at, "<q", (table_at,)),
            ):
                file.seek(offset)
                file.write(struct.pack(form, *values))

    def _with_items(self, items: list[tuple[int, int]]) -> bytes:
        """The compressor's settings for points made of these items."""
        packed = (struct.pack("<HHH", kind, width, 3) for kind, width in items)
        return self._settings[:32] + struct.pack("<H", len(items)) + b"".join(packed)

    def _new_records(self, settings: bytes, taxonomy: Taxonomy) -> Records:
        descriptors = {name: field.descriptor for name, field in self._fields.items()}
        descriptors["class_id"] = struct.pack("<2xBx32s", _UINT16, b"class_id").ljust(_DESCRIPTOR_BYTES, b"\0")
        stored = taxonomy_record.pieces(taxonomy_record.packed(taxonomy))
        return [
            *(record for record in self._records if record[0] not in (_LASZIP, _EXTRA, _TAXONOMY)),
            (_EXTRA, b"Extra bytes", b"".join(descriptors.values())),
            *((_TAXONOMY, taxonomy_record.DESCRIPTION.encode(), piece) for piece in stored),
            (_LASZIP, b"", settings),
        ]

    def _encoded(self, class_ids: Ints) -> Iterator[tuple[bytes, list[bytes], int]]:
        """For each chunk, the first id, the ids' two layers and their count: a LAZ stream of nothing but the ids."""
        settings = lazrs.LazVlr(self._with_items([(_BYTES_ITEM, 2)]))
        stream = io.BytesIO(lazrs.compress_points(settings, class_ids.astype("<u2", copy=False).view(np.uint8), True))
        table = lazrs.read_chunk_table(stream, settings)
        stream.seek(8)
        for (_, length), rows in zip(table, row_blocks(len(class_ids), self._chunk_points)):
            yield *_split(stream.read(length), 2, 2, rows.stop - rows.start), rows.stop - rows.start


def _split(chunk: bytes, point_bytes: int, layers: int, count: int) -> tuple[bytes, list[bytes]]:
    """A chunk holds its first point as it is, its count of points, the sizes of its layers, and the layers."""
    sizes_end = point_bytes + 4 * (1 + layers)
    _require(len(chunk) >= sizes_end)
    stated, *sizes = struct.unpack_from(f"<{1 + layers}I", chunk, point_bytes)
    ends = list(accumulate(sizes, initial=sizes_end))
    _require(stated == count and ends[-1] == len(chunk))
    return chunk[:point_bytes], [chunk[start:end] for start, end in pairwise(ends)]


def _require(condition: object) -> None:
    if not condition:
        raise NotLayered
