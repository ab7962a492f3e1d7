"""The points of one file or scanner station, kept as they were stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hbim.clouds.names import AXES, COLOURS, NORMALS, find_name
from hbim.core import spill
from hbim.core.arrays import Array, Floats, Ints
from hbim.core.errors import HbimError

if TYPE_CHECKING:
    from pyproj import CRS

type OptionalCrs = CRS | None  # An alias is not evaluated, so signatures can be inspected without loading pyproj.
Rows = Array | slice
ALL = slice(None)
# No survey is this far from its origin in any unit; exporters use such values for "no data".
FARTHEST = 1e15


def spread_rows(count: int, most: int = 1 << 15) -> Ints:
    """Up to `most` row numbers, evenly spread but in step with no scan line."""
    if count <= most:
        return np.arange(count)
    return np.sort((np.arange(most) * (5**0.5 - 1) / 2 % 1 * count).astype(np.int64))


class NotPointsError(HbimError):
    """A text file that is no table of coordinates, such as the notes or the class list in a survey's folder."""


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles over columns of vertices, with any texture (a PIL image) and each vertex's place in it."""

    vertices: Mapping[str, Array]
    faces: Ints
    uv: Floats | None = None
    texture: Any = None


@dataclass(frozen=True, eq=False)
class Part:
    """Valid points whose coordinates are `axes * scale + offset`, in the file's units with any pose applied.

    `units_m` (plan, height) and `up` are set only where the file or its format says. `stations` holds scanner
    positions. `colour_top` is the value of full brightness where the file states it. `invalid` counts the records
    left out. A mesh has `surfaces`, and its vertices as points until it is sampled. `taxonomy_json`
    is the taxonomy of `class_id` in a file that hbim labelled.
    """

    path: Path | None
    axes: tuple[Array, ...]
    fields: Mapping[str, Array] = field(default_factory=dict)
    scale: tuple[float, ...] = (1.0, 1.0, 1.0)
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)
    crs: OptionalCrs = None
    units_m: tuple[float, float] | None = None
    up: str | None = None
    stations: Floats = field(default_factory=lambda: np.empty((0, 3)))
    colour_top: float | None = None
    invalid: int = 0
    surfaces: tuple[Surface, ...] = ()
    taxonomy_json: bytes = b""

    def __len__(self) -> int:
        return len(self.axes[0])

    @property
    def name(self) -> str:
        return str(self.path or "in memory")

    def xyz(self, rows: Rows = ALL) -> Floats:
        """Coordinates as (n, 3) float64."""
        if rows is ALL:
            return spill.computed(self.xyz, len(self))
        xyz = np.stack([spill.take(values, rows) for values in self.axes], axis=1, dtype=np.float64)
        xyz *= self.scale
        xyz += self.offset
        return xyz

    def bounds(self) -> Floats:
        """The least and greatest coordinates, (2, 3)."""
        stored = np.array([spill.extremes(values) for values in self.axes], np.float64).T
        return np.sort(stored * self.scale + self.offset, axis=0)

    def field(self, name: str) -> Array | None:
        """A field under any spelling of its name."""
        found = find_name(name, self.fields)
        return None if found is None else self.fields[found]

    @cached_property
    def brightest(self) -> float | None:
        """The value of full brightness, or None without colour. Files seldom say, and often fill 16 bits with 8."""
        if not all(name in self.fields and self.fields[name].ndim == 1 for name in COLOURS):
            return None
        channels = [self.fields[name] for name in COLOURS]
        top = max(np.fmax.reduce(spill.take(values, spread_rows(len(self), 4096)), initial=0) for values in channels)
        if top <= 255 and len(self):  # A sample can prove 16 bits, but not their absence.
            top = max(np.fmax(spill.extremes(values)[1], 0) for values in channels)
        if top == 0:
            return None
        if self.colour_top and top <= self.colour_top < 65535:
            return self.colour_top
        return 1 if top <= 1 and channels[0].dtype.kind == "f" else 255 if top <= 255 else 65535

    def channel(self, name: str, rows: Rows = ALL, bits: int = 8) -> Ints:
        """One of red, green and blue at a depth of 8 or 16 bits; black where there is no colour."""
        dtype, full = np.dtype(f"u{bits // 8}"), (1 << bits) - 1
        if self.brightest is None:
            return np.zeros(len(self.axes[0][rows]), dtype)
        values = self.fields[name][rows]
        if values.dtype.kind != "u" or self.brightest not in (255, 65535):
            top = 65535 if self.brightest > 255 else full
            values = np.rint(np.nan_to_num(values.clip(0, self.brightest)) * (top / self.brightest)).astype(np.uint16)
        else:
            top = int(self.brightest)
        # The high byte is exact whether 8 bits were widened by 256 or by 257.
        return (values >> 8 if top > full else values.astype(dtype) * (full // top)).astype(dtype, copy=False)

    def colour(self, rows: slice) -> Ints:
        """(n, 3) uint8."""
        return np.column_stack([self.channel(name, rows) for name in COLOURS])

    def take(self, rows: Rows) -> Part:
        """The points chosen by indices, a mask or a slice."""
        take = getattr(self.fields, "take", None)
        fields = take(rows) if take else {name: spill.take(values, rows) for name, values in self.fields.items()}
        return replace(self, axes=tuple(spill.take(values, rows) for values in self.axes), fields=fields)

    def moved(self, move: Callable[[Floats], Floats]) -> Part:
        """The same points and stations at the coordinates that `move` gives for (n, 3) old ones."""
        axes = tuple(spill.computed(lambda rows: move(self.xyz(rows)), len(self)).T)
        stations = move(self.stations) if len(self.stations) else self.stations
        return replace(self, axes=axes, scale=(1.0, 1.0, 1.0), offset=(0.0, 0.0, 0.0), stations=stations)


def part_from_columns(
    path: Path | None, columns: Mapping[str, Array], valid: Array | None = None, **facts: Any
) -> Part:
    """Make a part of columns under standard names, leaving out the rows with no position."""
    if missing := [axis for axis in AXES if axis not in columns or columns[axis].ndim != 1]:
        raise HbimError(
            f"The scan {path} has no {' or '.join(missing)} coordinate; its fields are {', '.join(columns) or 'none'}. "
            "Export it with fields named x, y and z."
        )
    fields = {name: values for name, values in columns.items() if name not in AXES}
    part = Part(path, tuple(columns[axis] for axis in AXES), fields, **facts)
    with np.errstate(all="ignore"):
        for values in part.axes:
            # One pass clears a sound column: its sum of squares is small, which NaN and infinity would spoil.
            if values.dtype.kind == "f" and not spill.everywhere(lambda some: some @ some < FARTHEST**2, values):
                sound = spill.mapped(lambda some: np.abs(some) < FARTHEST, values)
                valid = sound if valid is None else spill.mapped(np.logical_and, valid, sound)
    if valid is None or not (invalid := len(valid) - spill.count_of(valid)):
        return part
    return replace(part.take(valid), invalid=invalid)


def posed(columns: Mapping[str, Array], rotation: Floats, translation: Floats) -> dict[str, Array]:
    """The columns that a rigid motion changes: coordinates and any normals."""
    moved: dict[str, Array] = {}
    if translation.any() or not np.array_equal(rotation, np.eye(3)):
        for names, shift in ((AXES, translation), (NORMALS, np.zeros(3))):
            if all(name in columns for name in names):
                moved |= dict(zip(names, _moved([columns[name] for name in names], rotation, shift)))
    return moved


def _moved(vectors: list[Array], rotation: Floats, shift: Floats) -> Floats:
    moved = spill.zeros((3, len(vectors[0])), np.float64)

    def move(rows: slice) -> None:
        with np.errstate(all="ignore"):
            block = np.array([values[rows] for values in vectors], np.float64)
            np.add(rotation @ block, shift[:, None], out=moved[:, rows])

    spill.each_block(move, moved.shape[1], 1 << 14)
    return moved


def damaged(path: Path, cause: object) -> HbimError:
    """The error for a file that cannot be what its suffix says."""
    return HbimError(f"The scan {path} is damaged or truncated: {str(cause).rstrip('.')}. Copy or export it again.")


def too_few(path: Path, claimed: int, held: int) -> HbimError:
    """The error for a header that promises more points than follow it."""
    return damaged(path, f"its header claims {claimed:,} points, and the file holds at most {max(held, 0):,}")
