"""A survey as it was delivered: one or more files, with every field."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hbim.clouds import taxonomy_record
from hbim.clouds.names import find_name
from hbim.clouds.options import ReadOptions
from hbim.clouds.part import OptionalCrs, Part, spread_rows
from hbim.core import spill
from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.resources import current
from hbim.taxonomy.tree import Taxonomy


@dataclass(frozen=True, eq=False)
class Scan:
    """Valid points in input order. The parts share one CRS, unit and up axis; `cloud` gives metres with z up."""

    parts: tuple[Part, ...]
    options: ReadOptions = field(default_factory=ReadOptions)
    sources: tuple[Path, ...] = ()  # The files read, where some have no points left.

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    @property
    def paths(self) -> list[Path]:
        """The files read, in order."""
        return list(self.sources or dict.fromkeys(part.path for part in self.parts if part.path))

    @property
    def name(self) -> str:
        """The scan as messages call it."""
        others = len(self.paths) - 1
        return self.parts[0].name + (f" (with {others} more)" if others > 0 else "")

    @property
    def crs(self) -> OptionalCrs:
        return self.parts[0].crs

    @property
    def units_m(self) -> tuple[float, float]:
        """The metres in one unit of plan and of height."""
        return self.parts[0].units_m or (1.0, 1.0)

    @property
    def up(self) -> str:
        return self.parts[0].up or "z"

    @property
    def stations(self) -> Floats:
        """Scanner positions, (k, 3), in the scan's coordinates."""
        return np.concatenate([part.stations for part in self.parts])

    @property
    def invalid(self) -> int:
        """How many records had no position and were left out."""
        return sum(part.invalid for part in self.parts)

    @property
    def has_colour(self) -> bool:
        return any(part.brightest for part in self.parts)

    @property
    def taxonomy_json(self) -> bytes:
        stored = {part.taxonomy_json for part in self.parts}
        return stored.pop() if len(stored) == 1 else b""

    @cached_property
    def taxonomy(self) -> Taxonomy | None:
        """The taxonomy of `class_id`, where every file carries the same one."""
        return taxonomy_record.unpacked(self.taxonomy_json, self.name)

    @cached_property
    def field_names(self) -> list[str]:
        """Every field of any part, once, other than the coordinates."""
        names: list[str] = []
        for part in self.parts:
            names += [name for name in part.fields if find_name(name, names) is None]
        return names

    def spans(self) -> Iterator[tuple[Part, slice]]:
        """Each part with its rows in the whole."""
        start = 0
        for part in self.parts:
            yield part, slice(start, start := start + len(part))

    def xyz(self) -> Floats:
        """Coordinates in the scan's own units and axes, (n, 3) float64."""
        return _joined([part.xyz() for part in self.parts])

    def sample_xyz(self) -> Floats:
        """The coordinates of some thirty thousand points spread over the scan, the same ones every time."""
        rows = spread_rows(len(self))
        inside = ((part, rows[(rows >= span.start) & (rows < span.stop)] - span.start) for part, span in self.spans())
        return _joined([part.xyz(part_rows) for part, part_rows in inside])

    def bounds(self) -> Floats:
        """The least and greatest coordinates of the points themselves, (2, 3)."""
        corners = np.concatenate([part.bounds() for part in self.parts])
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def colour(self) -> Ints | None:
        """(n, 3) uint8, black for the parts without colour; None when no part has any."""
        if not self.has_colour:
            return None
        return _joined([spill.computed(part.colour, len(part)) for part in self.parts])

    def has_field(self, name: str) -> bool:
        return find_name(name, self.field_names) is not None

    def field(self, name: str) -> Array:
        """A field under any spelling of its name. Parts that lack it give NaN, 0 or no word, as suits its type."""
        columns = [part.field(name) for part in self.parts]
        model = next((values for values in columns if values is not None), None)
        if model is None:
            raise self.no_such_field(name)
        blank = np.full(model.shape[1:], {"f": np.nan, "U": ""}.get(model.dtype.kind, 0), model.dtype)
        return _joined(
            [
                np.broadcast_to(blank, (len(part), *blank.shape)) if values is None else values
                for part, values in zip(self.parts, columns)
            ]
        )

    def no_such_field(self, name: str) -> HbimError:
        fields = f"Its fields are: {', '.join(self.field_names)}" if self.field_names else "It has only coordinates"
        return HbimError(f"The scan {self.name} has no field {name!r}. {fields}. Name one with --label-field.")

    def labels(self, field: str, taxonomy: Taxonomy) -> Ints:
        """Class ids as uint16, from a field or, with "filename", from the name of each file. NaN is unlabelled."""
        from hbim.clouds.labels import read_labels

        return read_labels(self, field, taxonomy)

    def cloud(self) -> Cloud:
        """Metres with z up, about a round origin. Stops when unstated units or axes look wrong."""
        from hbim.clouds.localising import checked_cloud

        return checked_cloud(self)

    def working_part(self) -> Scan:
        """The scan itself, or if it is large the part of it that stands for it in jobs that cannot go tile by tile."""
        if len(self) <= current().most_tile_points:
            return self
        from hbim.clouds.thinning import working_rows

        is_chosen = working_rows(self.cloud())
        return replace(self, parts=self.take(is_chosen).parts, sources=tuple(self.paths))

    def take(self, keep: Mask) -> Scan:
        """The points where `keep` is true."""
        parts = (part.take(keep[span]) for part, span in self.spans())
        return replace(self, parts=tuple(filter(len, parts)))


def _joined(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else spill.joined(arrays)
