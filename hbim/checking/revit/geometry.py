"""Rules 10 to 15 and 19: bodies, solids, openings and colour."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from ifcopenshell.util.element import get_parts

from hbim.checking.facets import least_gap_m
from hbim.checking.limits import LEAST_GAP_M, LEAST_HEIGHT_M
from hbim.checking.parts import read_parts
from hbim.checking.reading import Entity, bodies_of, items_of
from hbim.checking.revit.subject import Subject
from hbim.checking.verdict import Note, named

_SURFACES = ("IfcShellBasedSurfaceModel", "IfcFaceBasedSurfaceModel")
_HANDLED = (
    "IfcExtrudedAreaSolid",
    "IfcRevolvedAreaSolid",
    "IfcSurfaceCurveSweptAreaSolid",
    "IfcSweptDiskSolid",
    "IfcFacetedBrep",
    "IfcAdvancedBrep",
    "IfcCsgSolid",
    "IfcBooleanResult",
    "IfcMappedItem",
    "IfcTriangulatedFaceSet",
    "IfcPolygonalFaceSet",
    *_SURFACES,
)
_MISREAD = {"IfcExtrudedAreaSolidTapered", "IfcRevolvedAreaSolidTapered", "IfcFacetedBrepWithVoids"}


def bodies_present(subject: Subject) -> Iterator[str]:
    """Every element has a body, or parts that do."""
    built = {part.entity.id() for part in subject.parts}
    for element in subject.elements:
        if not bodies_of(element):
            if not _parts_have_bodies(element):
                yield f"{named(element)} has no Body representation."
        elif element.id() not in built:
            yield f"The body of {named(element)} gives no geometry."


def handled_items(subject: Subject) -> Iterator[str]:
    """Body items are of types that the importer handles."""
    for item, product in subject.items:
        if item.is_a() in _MISREAD or not any(item.is_a(entity) for entity in _HANDLED):
            yield f"{named(product)} has an {item.is_a()}."


def closed_solids(subject: Subject) -> Iterator[str]:
    """Face sets meant as solids are closed, manifold and consistently wound."""
    for item, product in subject.items:
        meant = item.is_a("IfcFacetedBrep") or getattr(item, "Closed", None)
        try:
            facets = subject.facets(item)
        except IndexError:
            yield f"{named(item)} of {named(product)} names a vertex that it does not have."
            continue
        if meant and facets and (fault := facets.fault()):
            yield f"{named(item)} of {named(product)} {fault}."


def no_slivers(subject: Subject) -> Iterator[str]:
    """No edge or gap between vertices is under 2 mm, and no triangle is under 0.2 mm high."""
    for item, product in subject.items:
        gap_m, height_m = min(_swept_gaps(item), default=np.inf) * subject.unit_m, np.inf
        with suppress(IndexError):  # The rule before this one reports it.
            if facets := subject.facets(item):
                gap_m, height_m = least_gap_m(facets.vertices_m), facets.least_height_m()
        if gap_m < LEAST_GAP_M - 1e-6:
            yield f"{named(item)} of {named(product)} has vertices {gap_m * 1000:.2f} mm apart."
        elif height_m < LEAST_HEIGHT_M - 1e-6:
            yield f"{named(item)} of {named(product)} has a triangle {height_m * 1000:.3f} mm high."


def solid_openings(subject: Subject) -> Iterator[str]:
    """An opening and its host are linked solids, and a door or window is linked to its opening."""
    openings = subject.model.by_type("IfcOpeningElement")
    for opening in openings:
        if not opening.VoidsElements:
            yield f"{named(opening)} voids no element."
        if not bodies_of(opening):
            yield f"{named(opening)} has no Body representation."
        for product in (opening, *(link.RelatingBuildingElement for link in opening.VoidsElements)):
            if not all(_is_solid(subject, item) for item in items_of(bodies_of(product))):
                yield f"{named(product)} is not a solid, so {named(opening)} is not cut."
    fillings = [p for p in subject.parts if p.entity.is_a("IfcDoor") or p.entity.is_a("IfcWindow")]
    loose = [part for part in fillings if not part.entity.FillsVoids and not part.entity.Decomposes]
    empty = read_parts(subject.model, [opening for opening in openings if not opening.HasFillings]) if loose else []
    low_m, high_m = (np.reshape([end(void.mesh.vertices_m, 0) for void in empty], (-1, 3)) for end in (np.min, np.max))
    for part in loose:
        centre_m = part.mesh.vertices_m.mean(axis=0)
        if len(around := np.flatnonzero(((low_m <= centre_m) & (centre_m <= high_m)).all(axis=1))):
            yield f"{named(part.entity)} stands in {named(empty[around[0]].entity)} with no IfcRelFillsElement."
        else:
            yield Note(f"{named(part.entity)} fills no opening.")


def single_bodies(subject: Subject) -> Iterator[str]:
    """An aggregate has its own body or parts with bodies, never both."""
    for element in subject.elements:
        if bodies_of(element) and _parts_have_bodies(element):
            yield f"{named(element)} has a body, and so do its parts."


def plain_colours(subject: Subject) -> Iterator[str]:
    """An item's colour is one surface style with shading."""
    for item, product in subject.items:
        assigned = [style for styled in item.StyledByItem for style in styled.Styles]
        styles = [s for a in assigned for s in (a.Styles if a.is_a("IfcPresentationStyleAssignment") else [a])]
        surfaces = [style for style in styles if style.is_a("IfcSurfaceStyle")]
        aspects = [aspect for surface in surfaces for aspect in surface.Styles]
        where = f"{named(item)} of {named(product)}"
        if len(item.StyledByItem) > 1 or len(surfaces) > 1:
            yield f"{where} has more than one style."
        elif any(aspect.is_a("IfcSurfaceStyleWithTextures") for aspect in aspects):
            yield f"{where} has a texture, which is not read."
        elif surfaces and not any(aspect.is_a("IfcSurfaceStyleShading") for aspect in aspects):
            yield f"{where} has a surface style with no shading."
        if any(len(set(colours.ColourIndex)) > 1 for colours in getattr(item, "HasColours", ())):
            yield f"{where} has a colour for each face, and only the first is read."


def _parts_have_bodies(whole: Entity) -> bool:
    waiting, seen = list(get_parts(whole)), {whole.id()}
    while waiting:
        part = waiting.pop()
        if part.id() not in seen:
            if bodies_of(part):
                return True
            seen.add(part.id())
            waiting += get_parts(part)
    return False


def _is_solid(subject: Subject, item: Entity) -> bool:
    if item.is_a() in _SURFACES or getattr(item, "Closed", None) is False:
        return False
    try:
        facets = subject.facets(item)
    except IndexError:
        return False
    return facets is None or facets.fault() is None


def _swept_gaps(item: Entity) -> Iterator[float]:
    """An extrusion's depth and the least sizes in its profile, in the file's unit."""
    while item.is_a("IfcBooleanResult"):
        item = item.FirstOperand
    if not item.is_a("IfcExtrudedAreaSolid"):
        return
    profile = item.SweptArea
    yield item.Depth
    if profile.is_a("IfcRectangleProfileDef"):
        yield min(profile.XDim, profile.YDim)
    if profile.is_a("IfcArbitraryClosedProfileDef"):
        points = []
        for curve in (profile.OuterCurve, *getattr(profile, "InnerCurves", ())):
            if curve.is_a("IfcPolyline"):
                points += [point.Coordinates for point in curve.Points]
            elif curve.is_a("IfcIndexedPolyCurve"):
                points += curve.Points.CoordList
        if points:
            yield least_gap_m(np.round(points, 9))
