"""Anyone's IFC file and its entities."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import ifcopenshell
import numpy as np
from ifcopenshell.util.placement import get_axis2placement
from ifcopenshell.util.unit import calculate_unit_scale

from hbim.core.arrays import Floats
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, require_file

# IfcOpenShell's entities take their attributes from the schema at run time.
Entity = Any
Model = Any
# What reading an attribute raises where a file breaks its schema. The schema check names the place.
MALFORMED = (AttributeError, TypeError, ValueError, IndexError, RuntimeError)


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
