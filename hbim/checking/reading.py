"""Anyone's IFC file: its entities, its elements as triangles, and where it lies in the survey."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ifcopenshell
import numpy as np
from ifcopenshell.util.element import get_psets
from ifcopenshell.util.placement import get_axis2placement
from ifcopenshell.util.unit import calculate_unit_scale, get_unit_scale

from hbim.checking.facets import Facets, facets_of
from hbim.core.arrays import Floats
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, require_file
from hbim.core.shapes import Mesh
from hbim.core.threads import core_count
from hbim.geometry.solids import mesh_of

# IfcOpenShell's entities take their attributes from the schema at run time.
Entity = Any
Model = Any
# What reading an attribute raises where a file breaks its schema. The schema check names the place.
MALFORMED = (AttributeError, TypeError, ValueError, IndexError, RuntimeError)


@dataclass(frozen=True, slots=True)
class Part:
    """A product's body in the model's own metres, with openings cut. It needs its model to be kept open."""

    entity: Entity
    mesh: Mesh


@dataclass(frozen=True, slots=True)
class MapConversion:
    """From the model's metres to the survey's: turn anticlockwise, scale, then add the origin.

    `unit_m` is the survey's plan unit and `crs` its name, if the file states them.
    """

    origin_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    turn_rad: float = 0.0
    scale: float = 1.0
    unit_m: float = 1.0
    crs: str | None = None

    def to_survey_m(self, model_m: Floats) -> Floats:
        cosine, sine = math.cos(self.turn_rad), math.sin(self.turn_rad)
        return model_m @ (self.scale * np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])) + self.origin_m


def read_ifc(path: PathLike) -> Model:
    """Open an .ifc or .ifczip file. IfcOpenShell would read a truncated one in silence; that is an error here."""
    path = Path(path)
    require_file(path, "model")
    zipped = path.suffix.lower() == ".ifczip"
    if not zipped:
        with path.open("rb") as file:
            if b"ISO-10303-21" not in file.read(4096):
                raise HbimError(f"{path} is not an IFC file: it does not begin with ISO-10303-21. Name an .ifc file.")
            file.seek(max(file.seek(0, os.SEEK_END) - 65536, 0))
            if b"END-ISO-10303-21" not in file.read():
                raise HbimError(f"The model {path} is truncated: its last line is missing. Copy or export it again.")
    ifcopenshell.get_log()  # Reading the log empties it.
    try:
        return ifcopenshell.open(path, ".ifcZIP" if zipped else ".ifc")
    except Exception as error:  # Its parser, its schema loader and zipfile each have their own classes.
        logged = ifcopenshell.get_log().partition("\n")[0].rpartition("] ")[2]
        cause = str(error).replace(", check logs", f" ({logged[:200]})")
        raise HbimError(f"Cannot read the model {path}: {cause}. Export it as IFC2X3, IFC4 or IFC4X3.") from error


def instances(model: Model, entity: str) -> list[Entity]:
    """All instances of an entity and its subtypes; none where the file's schema lacks it."""
    try:
        return list(model.by_type(entity))
    except RuntimeError:
        return []


def length_unit_m(model: Model) -> float:
    """The project's length unit; metres where it states none."""
    try:
        return calculate_unit_scale(model)
    except MALFORMED:
        return 1.0


def physical_elements(model: Model) -> list[Entity]:
    """Elements other than openings and virtual boundaries, in file order."""
    elements = [
        e for e in model.by_type("IfcElement") if not e.is_a("IfcFeatureElement") and not e.is_a("IfcVirtualElement")
    ]
    return sorted(elements, key=lambda element: element.id())


def bodies_of(product: Entity) -> list[Entity]:
    """A product's non-empty Body representations."""
    shapes = product.Representation.Representations or () if product.Representation else ()
    return [shape for shape in shapes if shape.RepresentationIdentifier == "Body" and shape.Items]


def items_of(representations: Iterable[Entity]) -> Iterator[Entity]:
    """The representations' items; a mapped item is followed by those that it maps."""
    waiting, seen = list(representations), set()
    while waiting:
        for item in waiting.pop().Items or ():
            if item.id() not in seen:
                seen.add(item.id())
                yield item
                if item.is_a("IfcMappedItem") and item.MappingSource and item.MappingSource.MappedRepresentation:
                    waiting.append(item.MappingSource.MappedRepresentation)


def placement_chain(product: Entity) -> list[Entity]:
    """A product's local placement and those that it is relative to."""
    chain: list[Entity] = []
    placement = product.ObjectPlacement
    while placement is not None and placement.is_a("IfcLocalPlacement") and placement not in chain:
        chain.append(placement)
        placement = placement.PlacementRelTo
    return chain


def placement_matrix(product: Entity) -> Floats:
    """4 x 4, from the product's coordinates to the model's, in the file's unit."""
    matrix = np.eye(4)
    for placement in placement_chain(product):
        matrix = get_axis2placement(placement.RelativePlacement) @ matrix
    return matrix


def read_parts(
    model: Model, products: Iterable[Entity] | None = None, facets: Callable[[Entity], Facets | None] | None = None
) -> list[Part]:
    """Tessellate the products, or all physical elements. One whose body cannot be built is left out.

    `facets` stands in for `facets_of` where the caller keeps its results.
    """
    wanted = [product for product in (physical_elements(model) if products is None else products) if bodies_of(product)]
    unit_m, meshes = length_unit_m(model), {}
    # IfcOpenShell sews each triangle into a solid, at a hundred times the cost of reading it.
    for product in wanted:
        with suppress(*MALFORMED):
            if mesh := _stated_triangles(model, product, unit_m, facets or partial(facets_of, unit_m=unit_m)):
                meshes[product.id()] = mesh
    meshes |= _built(model, [product for product in wanted if product.id() not in meshes])
    return [Part(product, meshes[product.id()]) for product in wanted if product.id() in meshes]


def _stated_triangles(
    model: Model, product: Entity, unit_m: float, facets: Callable[[Entity], Facets | None]
) -> Mesh | None:
    """The body, if the file gives all of it as triangles in the product's own coordinates."""
    found = [facets(item) for body in bodies_of(product) for item in body.Items]
    stated = [each for each in found if each and (each.sizes == 3).all()]
    openings = [link.RelatedOpeningElement for link in getattr(product, "HasOpenings", ())]
    if len(stated) < len(found) or not placement_chain(product) or (openings and any(each.fault() for each in stated)):
        return None
    matrix = placement_matrix(product)
    placed = [Mesh(e.vertices_m @ matrix[:3, :3].T + matrix[:3, 3] * unit_m, e.corners.reshape(-1, 3)) for e in stated]
    mesh = mesh_of(placed, list(_built(model, openings).values()))
    return mesh if len(mesh.faces) else None


def _built(model: Model, products: list[Entity]) -> dict[int, Mesh]:
    """By IfcOpenShell, which a representation with no context would crash."""
    import ifcopenshell.geom

    products = [p for p in products if bodies_of(p) and all(r.ContextOfItems for r in p.Representation.Representations)]
    settings = ifcopenshell.geom.settings()
    settings.set("use-world-coords", True)
    settings.set("no-normals", True)
    meshes = {}
    shapes: Any = ifcopenshell.geom.iterate(settings, model, core_count(), include=products) if products else ()
    with _muted() if instances(model, "IfcExtrudedAreaSolidTapered") else nullcontext():
        for shape in shapes:
            faces = np.frombuffer(shape.geometry.faces_buffer, np.int32).reshape(-1, 3).astype(np.int64)
            if len(faces) and (shape.context == "Body" or shape.id not in meshes):
                meshes[shape.id] = Mesh(np.frombuffer(shape.geometry.verts_buffer).reshape(-1, 3), faces)
    return meshes


@contextmanager
def _muted() -> Iterator[None]:
    """IfcOpenShell prints each tapered solid on standard output, which would spoil our JSON."""
    kept = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def map_conversion(model: Model) -> MapConversion | None:
    """The file's IfcMapConversion or, in IFC2X3, its ePSet_MapConversion."""
    unit_m = model_unit_m = length_unit_m(model)
    if found := instances(model, "IfcMapConversion"):
        values, crs = found[0].get_info(), found[0].TargetCRS
        name = crs and crs.Name
        if map_unit := getattr(crs, "MapUnit", None):
            unit_m = get_unit_scale(map_unit)
    else:
        holders = model.by_type("IfcProject") + model.by_type("IfcSite")
        sets = {name.lower(): values for holder in holders for name, values in get_psets(holder).items()}
        if "epset_mapconversion" not in sets:
            return None
        values, name = sets["epset_mapconversion"], sets.get("epset_projectedcrs", {}).get("Name")

    def number(key: str, default: float = 0.0) -> float:
        return float(values[key]) if isinstance(values.get(key), int | float) else default

    # Scale takes the model's unit to the map's. Authors often leave it at 1, or state it and leave the unit out.
    scale = (number("Scale") or 1.0) * unit_m / model_unit_m
    if not 0.9 < scale < 1.1:
        unit_m, scale = (unit_m / scale if unit_m == model_unit_m else unit_m), 1.0
    east_m, north_m, height_m = (number(key) * unit_m for key in ("Eastings", "Northings", "OrthogonalHeight"))
    turn_rad = math.atan2(number("XAxisOrdinate"), number("XAxisAbscissa", 1.0))
    return MapConversion((east_m, north_m, height_m), turn_rad, scale, unit_m, name)
