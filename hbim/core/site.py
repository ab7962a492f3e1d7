"""What a run knows about a site: its elements, where they stand and how well they fit the scan."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hbim.core.arrays import Floats
from hbim.core.cloud import Frame
from hbim.core.shapes import Extrusion, Mesh, Placement, Shape

Value = str | float | int | bool
FINDINGS = ("form", "found_from")  # The attributes that the fitters give.


@dataclass(frozen=True, slots=True)
class Dimension:
    """A size in the unit that ends its name, and whether the scan showed it or it was assumed."""

    value: float
    measured: bool = True


@dataclass(frozen=True, slots=True)
class Survey:
    """An element against its supporting points. `coverage` is the share of its surface that the scan saw.

    `tolerance_m` is what it was fitted to. Ground, plants and a settlement's shells and sheets are held to none.
    """

    points: int
    rms_m: float | None = None
    p95_m: float | None = None
    coverage: float | None = None
    lean_deg: float | None = None
    confidence: float | None = None
    colour: tuple[int, int, int] | None = None
    tolerance_m: float | None = None


@dataclass(frozen=True, slots=True)
class Element:
    """One physical thing.

    `concept_id` is its class in the hub and `class_id` its class in the site's taxonomy. `shapes` are all parametric
    or all meshes, before any opening is cut. A door or window names its wall in `host` and the void that it cuts
    there in `opening`. `storey`, `host` and `spaces` hold GlobalIds; an element with no storey stands on the site.
    Elements of one `component` have the same shapes about their own `placement`. `axis_m` is an (n, 3) centre line.
    `dimensions` have names such as `length_m`, `height_m`, `thickness_m`, `width_m`, `radius_m`, `area_m2`,
    `volume_m3` and `slope_deg`. `attributes` hold what the user knows (material, date, condition) and the `FINDINGS`.
    """

    global_id: str
    name: str
    concept_id: int
    class_id: int
    shapes: tuple[Shape, ...]
    survey: Survey
    storey: str | None = None
    spaces: tuple[str, ...] = ()
    host: str | None = None
    opening: Extrusion | None = None
    axis_m: Floats | None = None
    component: str | None = None
    placement: Placement | None = None
    is_external: bool | None = None
    dimensions: Mapping[str, Dimension] = field(default_factory=dict)
    attributes: Mapping[str, Value] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Space:
    """A room or another scene. `kind` is gate, foyer, corridor, courtyard, room or lobby."""

    global_id: str
    name: str
    shape: Extrusion
    area_m2: float
    kind: str = "room"
    attributes: Mapping[str, Value] = field(default_factory=dict)

    @property
    def is_external(self) -> bool:
        """Whether it is open to the sky."""
        return self.kind == "courtyard"


@dataclass(frozen=True, slots=True)
class Storey:
    """A level of a building; its elevation is local z."""

    global_id: str
    name: str
    elevation_m: float
    spaces: tuple[Space, ...] = ()


@dataclass(frozen=True, slots=True)
class Building:
    """Storeys from the lowest up.

    In a settlement the name is its code, and it has a footprint (the outer ring, then any yards), the solid `masses`
    that its walls and roofs enclose, `facts` such as `type` and `height_m`, and the GlobalIds of its `neighbours`.
    """

    global_id: str
    name: str
    storeys: tuple[Storey, ...]
    footprint_m: tuple[Floats, ...] = ()
    masses: tuple[Shape, ...] = ()
    facts: Mapping[str, Value] = field(default_factory=dict)
    neighbours: tuple[str, ...] = ()
    attributes: Mapping[str, Value] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Section:
    """A stretch of path, with the GlobalId and the name of its element.

    `lines_m` are its (n, 3) centre lines: one, in the direction of its gradient, or one for each arm of an
    intersection or a square. Sections that meet share the end of a line, and list each other in `joins`.
    `beside` are the buildings that line or span it.
    """

    global_id: str
    name: str
    outline_m: tuple[Floats, ...]
    lines_m: tuple[Floats, ...]
    facts: Mapping[str, Value] = field(default_factory=dict)
    joins: tuple[str, ...] = ()
    beside: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Spot:
    """A scenic spot from the user, with the GlobalIds of the building and the section that it belongs to."""

    global_id: str
    name: str
    position_m: tuple[float, float]
    places: tuple[str, ...] = ()
    facts: Mapping[str, Value] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Settlement:
    """What a village has besides buildings. `terrain` is an open surface, unlike other meshes."""

    terrain: Mesh
    sections: tuple[Section, ...] = ()
    spots: tuple[Spot, ...] = ()


@dataclass(frozen=True, slots=True)
class Stead:
    """Where a thing stands: an upright prism about it, in the survey's metres. A building's or a section's is flat.

    `kind` is the key of an element's concept, or Building, Storey, Space or Section.
    """

    global_id: str
    name: str
    kind: str
    outline_m: Floats
    base_m: float
    top_m: float


@dataclass(frozen=True, slots=True)
class Tally:
    """The scan's points of one class and hub concept, and how many of those no element explains."""

    class_id: int
    concept_id: int
    points: int
    unmodelled: int = 0


@dataclass(frozen=True, slots=True)
class Provenance:
    """The scans' file names, the model that labelled them (None for their own labels) and the settings."""

    scans: tuple[str, ...] = ()
    model: str | None = None
    settings: Mapping[str, Value] = field(default_factory=dict)
    created: str = ""
    version: str = ""


@dataclass(frozen=True, slots=True)
class Site:
    """Everything that the exports are made from.

    `taxonomy` is the taxonomy as JSON data, so that a run needs no other file. `notes` are told to the reader.
    `retired` is what earlier runs into the same folder had and this one has not: its ids and names stay reserved.
    """

    global_id: str
    name: str
    frame: Frame
    taxonomy: Mapping[str, Any]
    buildings: tuple[Building, ...]
    elements: tuple[Element, ...]
    tallies: tuple[Tally, ...] = ()
    provenance: Provenance = Provenance()
    notes: tuple[str, ...] = ()
    settlement: Settlement | None = None
    retired: tuple[Stead, ...] = ()

    @property
    def points(self) -> dict[int, int]:
        """The scan's points, by class id."""
        return _totals((each.class_id, each.points) for each in self.tallies)

    @property
    def unmodelled_points(self) -> dict[int, int]:
        """The points that no element explains, by class id."""
        return _totals((each.class_id, each.unmodelled) for each in self.tallies)


def _totals(counts: Iterable[tuple[int, int]]) -> dict[int, int]:
    totals: dict[int, int] = {}
    for key, count in counts:
        totals[key] = totals.get(key, 0) + count
    return {key: total for key, total in sorted(totals.items()) if total}
