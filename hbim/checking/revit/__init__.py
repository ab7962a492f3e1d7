"""Checks derived from the source of Autodesk's IFC importer (the Link IFC path). None was run in Revit.

Each rule is a function whose docstring is its title, and which yields its failures and notes.
"""

from collections.abc import Callable, Iterator

from hbim.checking.revit import data, geometry, structure
from hbim.checking.revit.subject import Subject
from hbim.checking.verdict import Verdict, verdict

RULES: tuple[Callable[[Subject], Iterator[str]], ...] = (
    structure.known_schema,
    structure.one_project,
    structure.reachable_elements,
    structure.storey_heights,
    structure.declared_units,
    structure.identity_context,
    structure.near_origin,
    structure.one_map_conversion,
    structure.one_site,
    geometry.bodies_present,
    geometry.handled_items,
    geometry.closed_solids,
    geometry.no_slivers,
    geometry.solid_openings,
    geometry.single_bodies,
    data.stable_ids,
    data.direct_classifications,
    data.single_values,
    geometry.plain_colours,
    data.plain_names,
    data.slab_categories,
)

__all__ = ["RULES", "Subject", "check_revit_rules"]


def check_revit_rules(subject: Subject) -> list[Verdict]:
    return [
        verdict(f"revit-{number}", str(rule.__doc__).rstrip("."), rule(subject)) for number, rule in enumerate(RULES, 1)
    ]
