"""Write only the elements that a query found: their part of the IFC model, or their points."""

from collections.abc import Set
from pathlib import Path

import ifcopenshell
import numpy as np
from ifcopenshell.util.element import get_aggregate, get_container, get_decomposition

from hbim.checking.reading import Entity, Model, instances, physical_elements, read_ifc
from hbim.clouds import read_scan, write_scan
from hbim.core import spill
from hbim.core.errors import HbimError
from hbim.core.files import staged_file
from hbim.core.ids import global_id
from hbim.export.run_files import LABELLED
from hbim.export.site_file import read_site

_NOTHING_FOUND = "The answer names no element, so there is nothing to write. SELECT the element or its GlobalId."


def write_points(run: Path, global_ids: Set[str], path: Path) -> None:
    """The points of the elements, with all their fields."""
    site = read_site(run)
    chosen = np.array([False, *(element.global_id in global_ids for element in site.elements)])
    if not chosen.any():  # An answer of buildings alone stands for all that they hold.
        storeys = {
            storey.global_id for each in site.buildings if each.global_id in global_ids for storey in each.storeys
        }
        chosen = np.array([False, *(element.storey in storeys for element in site.elements)])
    if not chosen.any():
        raise HbimError(_NOTHING_FOUND)
    scan = read_scan(run / LABELLED)
    keep = spill.mapped(lambda ids: np.isin(ids, np.flatnonzero(chosen)), scan.field("element_id"))
    if not spill.count_of(keep):
        raise HbimError("The elements found have no points: the scan shows them only as holes. Write them as .ifc.")
    write_scan(scan.take(keep), path)


def write_model(source: Path, global_ids: Set[str], path: Path) -> None:
    """The elements as they are in `source`, with their parts, openings, types, properties, styles and storeys."""
    model = read_ifc(source)
    chosen = [element for element in physical_elements(model) if element.GlobalId in global_ids]
    if not chosen:  # An answer of buildings alone stands for all that they hold.
        held = {
            part
            for each in model.by_type("IfcBuilding")
            if each.GlobalId in global_ids
            for part in get_decomposition(each)
        }
        chosen = [element for element in physical_elements(model) if element in held]
    if not chosen:
        raise HbimError(_NOTHING_FOUND)
    seen = set(chosen)
    for element in chosen:  # The list grows as it is walked, so parts of parts are reached.
        parts = [part for link in element.IsDecomposedBy for part in link.RelatedObjects if part not in seen]
        seen.update(parts)
        chosen += parts
        chosen += [link.RelatedOpeningElement for link in getattr(element, "HasOpenings", ())]
    homes = [(element, get_container(element)) for element in chosen if get_aggregate(element)]
    zones = [z for z in model.by_type("IfcSpatialStructureElement") if not z.is_a("IfcSpace") or z.ContainsElements]
    zones += [z for z in model.by_type("IfcSpace") if z.GlobalId in global_ids]
    kept = {each.id() for each in (*model.by_type("IfcProject"), *zones, *chosen)}
    typings = model.by_type("IfcRelDefinesByType")
    kept |= {link.RelatingType.id() for link in typings if any(each.id() in kept for each in link.RelatedObjects)}

    subset = ifcopenshell.file(schema=model.schema_identifier)
    subset.header.file_description.description = model.header.file_description.description
    subset.header.file_name.name = path.name
    roots = [model.by_id(number) for number in sorted(kept)]
    roots += [link for link in model.by_type("IfcRelationship") if _narrow(link, kept)]
    roots += instances(model, "IfcGeometricRepresentationContext") + instances(model, "IfcCoordinateOperation")
    reached = {each.id() for root in roots for each in model.traverse(root)}
    # Colours point at what they colour, so are not reached from it.
    roots += [styled for styled in model.by_type("IfcStyledItem") if styled.Item and styled.Item.id() in reached]
    roots += [each for each in model.by_type("IfcMaterialDefinitionRepresentation") if each[3].id() in reached]
    for root in sorted(roots, key=lambda root: not root.is_a("IfcProject")):  # Its units must come first.
        subset.add(root)
    _contain_orphans(subset, homes)
    with staged_file(path) as staged:
        subset.write(staged)


def _narrow(link: Entity, kept: Set[int]) -> bool:
    """Drop from a relationship the objects that are not kept, and say whether it still relates anything."""
    for index, value in enumerate(link):
        members = value if isinstance(value, tuple) else (value,)
        objects = [each for each in members if hasattr(each, "is_a") and each.is_a("IfcObjectDefinition")]
        left = [each for each in objects if each.id() in kept]
        if objects and not left:
            return False
        if len(left) < len(objects):
            link[index] = left
    return True


def _contain_orphans(subset: Model, homes: list[tuple[Entity, Entity]]) -> None:
    """A part whose whole was left out takes the whole's place in the spatial structure."""
    for element, zone in homes:
        part = subset.by_guid(element.GlobalId)
        if zone and not get_aggregate(part) and not part.ContainedInStructure:
            subset.createIfcRelContainedInSpatialStructure(
                global_id(part.GlobalId, "contained"), part.OwnerHistory, None, None, [part], subset.add(zone)
            )
