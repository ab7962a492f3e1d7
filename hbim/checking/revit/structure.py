"""Rules 1 to 9: the project, its spatial structure and its position."""

from collections.abc import Iterator

import numpy as np
from ifcopenshell.util.placement import get_axis2placement
from ifcopenshell.util.unit import get_unit_scale

from hbim.checking.limits import REACH_M
from hbim.checking.position import map_conversion
from hbim.checking.reading import instances, placement_chain, placement_matrix
from hbim.checking.revit.subject import Subject
from hbim.checking.verdict import Note, named

_SCHEMAS = {"IFC2X3", "IFC4", "IFC4X1", "IFC4X2", "IFC4X3"}
_SAME_M = 1e-4


def known_schema(subject: Subject) -> Iterator[str]:
    """The schema is one that Revit knows."""
    name = subject.model.header.file_schema.schema_identifiers[0].upper()
    if name == "IFC4X3_ADD2":
        yield Note("IFC4X3_ADD2 needs a late update of the IFC add-in for Revit 2023, 2024 or 2025.")
    elif name not in _SCHEMAS:
        yield f"The schema is {name}; the importer stops at a name that it does not know."


def one_project(subject: Subject) -> Iterator[str]:
    """There is exactly one IfcProject."""
    if (count := len(subject.model.by_type("IfcProject"))) != 1:
        yield f"There are {count} projects."


def reachable_elements(subject: Subject) -> Iterator[str]:
    """Every element is reachable from the project."""
    waiting, reached = list(subject.model.by_type("IfcProject")[:1]), set()
    while waiting:
        whole = waiting.pop()
        if whole.id() not in reached:
            reached.add(whole.id())
            for link in (*whole.IsDecomposedBy, *getattr(whole, "IsNestedBy", ())):
                waiting += link.RelatedObjects
            for link in getattr(whole, "ContainsElements", ()):
                waiting += link.RelatedElements
    for element in subject.elements:
        if element.id() not in reached:
            yield f"{named(element)} is not part of, or contained in, anything that leads to the project."


def storey_heights(subject: Subject) -> Iterator[str]:
    """Each storey is placed at its Elevation, and no building has a reference height."""
    for storey in subject.model.by_type("IfcBuildingStorey"):
        placed = placement_matrix(storey)[2, 3]
        if storey.Elevation is not None and abs(placed - storey.Elevation) * subject.unit_m > _SAME_M:
            yield f"{named(storey)} is placed at {placed:g}, and its Elevation is {storey.Elevation:g}."
    for building in subject.model.by_type("IfcBuilding"):
        if building.ElevationOfRefHeight:
            yield f"{named(building)} has ElevationOfRefHeight {building.ElevationOfRefHeight:g}."


def declared_units(subject: Subject) -> Iterator[str]:
    """Length and plane-angle units are declared."""
    for project in subject.model.by_type("IfcProject"):
        units = project.UnitsInContext.Units if project.UnitsInContext else ()
        for kind in sorted({"LENGTHUNIT", "PLANEANGLEUNIT"} - {getattr(unit, "UnitType", None) for unit in units}):
            yield f"The project has no {kind}."


def identity_context(subject: Subject) -> Iterator[str]:
    """The geometric context is unmoved, and every representation has a context."""
    for project in subject.model.by_type("IfcProject"):
        contexts = [c for c in project.RepresentationContexts or () if c.is_a("IfcGeometricRepresentationContext")]
        if not contexts:
            yield "The project has no geometric context."
        for context in contexts:
            if not np.allclose(get_axis2placement(context.WorldCoordinateSystem), np.eye(4), atol=1e-9):
                yield f"The WorldCoordinateSystem of {named(context)} is moved or turned."
    for representation in subject.model.by_type("IfcRepresentation"):
        if representation.ContextOfItems is None:
            yield f"{named(representation)} has no ContextOfItems."


def near_origin(subject: Subject) -> Iterator[str]:
    """All placements and vertices lie within 9,000 m of the origin."""
    far_m = {part.entity.id(): np.linalg.norm(part.mesh.vertices_m, axis=1).max() for part in subject.parts}
    for product in subject.model.by_type("IfcProduct"):
        distance_m = max(np.linalg.norm(placement_matrix(product)[:3, 3]) * subject.unit_m, far_m.get(product.id(), 0))
        if distance_m > REACH_M:
            yield f"{named(product)} is {distance_m:,.0f} m from the origin."


def one_map_conversion(subject: Subject) -> Iterator[str]:
    """Georeferencing is one unscaled map conversion in the project's length unit."""
    conversions = instances(subject.model, "IfcMapConversion")
    if map_conversion(subject.model) is None:
        yield Note("The model has no map conversion, so its own coordinates are taken for the survey's.")
    # Authors repeat the conversion for a plan context; only differing ones leave the position in doubt.
    if len({tuple(conversion)[2:] for conversion in conversions}) > 1:
        yield f"There are {len(conversions)} map conversions, and they differ."
    for conversion in conversions:
        if conversion.Scale not in (None, 1):
            yield f"Scale is {conversion.Scale:g}; Revit applies it to the offsets and never to the geometry."
        unit = getattr(conversion.TargetCRS, "MapUnit", None)
        if unit and not np.isclose(get_unit_scale(unit), subject.unit_m, rtol=1e-9):
            yield f"The map unit is {get_unit_scale(unit):g} m, and the project's is {subject.unit_m:g} m."


def one_site(subject: Subject) -> Iterator[str]:
    """There is one IfcSite, at the origin, and all placements lead to it."""
    sites = subject.model.by_type("IfcSite")
    if len(sites) != 1:
        yield f"There are {len(sites)} sites."
        return
    if (offset_m := np.linalg.norm(placement_matrix(sites[0])[:3, 3]) * subject.unit_m) > _SAME_M:
        yield f"{named(sites[0])} is placed {offset_m:,.3f} m from the origin."
    for product in subject.model.by_type("IfcProduct"):
        if product.ObjectPlacement and sites[0].ObjectPlacement not in placement_chain(product):
            yield f"The placement of {named(product)} does not lead to the site's."
