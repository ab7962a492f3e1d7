"""Rules 16 to 18, 20 and 21: identifiers, classifications, properties and names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from ifcopenshell.util.element import get_type

from hbim.checking.limits import MOST_CLASSIFICATIONS, REFUSED_IN_NAMES
from hbim.checking.position import MapConversion, map_conversion
from hbim.checking.reading import Entity
from hbim.checking.revit.subject import Subject
from hbim.checking.verdict import Note, named

_GLOBAL_ID = re.compile(r"[0-3][0-9A-Za-z_$]{21}")
_CATEGORISED = {"IfcSlab": ("FLOOR", "ROOF", "BASESLAB", "LANDING"), "IfcCovering": ("CEILING", "FLOORING", "ROOFING")}


def stable_ids(subject: Subject) -> Iterator[str]:
    """GlobalIds are present, unique and stable between exports."""
    roots = subject.model.by_type("IfcRoot")
    for root in roots:
        if not _GLOBAL_ID.fullmatch(root.GlobalId or ""):
            yield f"{named(root)} has no valid GlobalId."
    for guid in _repeated(root.GlobalId for root in roots if root.GlobalId):
        yield f"The GlobalId {guid} is used more than once."
    if subject.previous is None:
        yield Note("Stability was not checked: that needs an earlier export (--previous).")
        return
    present = {root.GlobalId for root in roots}
    lost, count = (
        [each for each in subject.previous.elements if each.GlobalId not in present],
        len(subject.previous.elements),
    )
    examples = f": {', '.join(map(named, lost[:3]))}{' and others' * (len(lost) > 3)}" if lost else ""
    yield Note(f"GlobalIds of the earlier file's elements that are lost: {len(lost):,} of {count:,}{examples}.")
    before = _by_form(subject.previous)
    for form, elements in _by_form(subject).items():
        earlier = {element.GlobalId for element in before.get(form, ())}
        if earlier and not earlier & {element.GlobalId for element in elements}:
            yield f"{named(elements[0])} is unchanged, but its GlobalId was {min(earlier)}."


def direct_classifications(subject: Subject) -> Iterator[str]:
    """Classification references have a code and a named source, with at most 10 on an element."""
    counts: Counter[Entity] = Counter()
    for link in subject.model.by_type("IfcRelAssociatesClassification"):
        reference = link.RelatingClassification
        if not reference.is_a("IfcClassificationReference"):
            continue
        counts.update(link.RelatedObjects)
        if not reference[1]:  # Identification, which IFC2X3 calls ItemReference.
            yield f"{named(reference)} has no code."
        source = reference.ReferencedSource
        if not (source and source.is_a("IfcClassification") and source.Name):
            yield f"{named(reference)} does not point directly at a named IfcClassification."
    for classified, count in counts.items():
        if count > MOST_CLASSIFICATIONS:
            yield f"{named(classified)} has {count} classification references."


def single_values(subject: Subject) -> Iterator[str]:
    """Properties are non-empty single values, with unique set and property names."""
    for properties in subject.model.by_type("IfcPropertySet"):
        for value in properties.HasProperties:
            if not value.is_a("IfcPropertySingleValue"):
                yield f"{properties.Name}.{value.Name} is an {value.is_a()}."
            elif value.NominalValue is None or value.NominalValue.wrappedValue == "":
                yield f"{properties.Name}.{value.Name} is empty."
        for name in _repeated(value.Name for value in properties.HasProperties):
            yield f"{named(properties)} has {name} more than once."
    for holder in (*subject.model.by_type("IfcObject"), *subject.model.by_type("IfcTypeObject")):
        links = [link for link in getattr(holder, "IsDefinedBy", ()) if link.is_a("IfcRelDefinesByProperties")]
        sets = [link.RelatingPropertyDefinition for link in links] + list(
            getattr(holder, "HasPropertySets", None) or ()
        )
        for name in _repeated(getattr(properties, "Name", None) for properties in sets):
            yield f"{named(holder)} has more than one set called {name}."


def plain_names(subject: Subject) -> Iterator[str]:
    """Names avoid the characters that Revit replaces."""
    for thing in subject.model.by_type("IfcObjectDefinition"):
        if refused := sorted(set(thing.Name or "") & set(REFUSED_IN_NAMES)):
            yield f"The name of {named(thing)} holds {' '.join(refused)}"


def slab_categories(subject: Subject) -> Iterator[str]:
    """Slabs and coverings have a PredefinedType that gives them a category."""
    for entity, categorised in _CATEGORISED.items():
        for element in subject.model.by_type(entity):
            kinds = (getattr(holder, "PredefinedType", None) for holder in (element, get_type(element)))
            kind = next((kind for kind in kinds if kind not in (None, "NOTDEFINED")), None)
            if kind is None:
                yield f"{named(element)} has no PredefinedType, and becomes a Generic Model."
            elif kind not in categorised:
                yield Note(f"{entity}.{kind} ({element.ObjectType or 'no ObjectType'}) becomes a Generic Model.")


def _repeated(names: Iterable[str | None]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def _by_form(subject: Subject) -> dict[tuple[object, ...], list[Entity]]:
    """Elements by their entity and their bounds in the survey, to the millimetre."""
    conversion = map_conversion(subject.model) or MapConversion()
    forms: dict[tuple[object, ...], list[Entity]] = {}
    for part in subject.parts:
        survey_m = conversion.to_survey_m(part.mesh.vertices_m)
        bounds_mm = np.round(1000 * np.r_[survey_m.min(axis=0), survey_m.max(axis=0)])
        forms.setdefault((part.entity.is_a(), *bounds_mm.tolist()), []).append(part.entity)
    return forms
