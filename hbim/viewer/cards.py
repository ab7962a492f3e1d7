"""What is said about the thing under a click. A card is plain text: a title, and groups of named values."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hbim.checking.accuracy import loa
from hbim.clouds.merging import upright_metres
from hbim.core.arrays import Floats
from hbim.core.site import Element, Value
from hbim.export.crs import describe_crs
from hbim.export.places import facts_of
from hbim.taxonomy import Taxonomy, concept, uniclass_references
from hbim.viewer.scenery import Scenery
from hbim.viewer.subject import Subject

Card = dict[str, Any]
Row = tuple[str, str | None]
_UNITS = {"m": " m", "m2": " m²", "m3": " m³", "deg": "°", "percent": "%"}


def element_cards(scenery: Scenery, number: int, taxonomy: Taxonomy, shown_class: str) -> list[Card]:
    """The element's card, and in a settlement its building's."""
    site, element = scenery.site, scenery.site.elements[number - 1]
    facts, (building, storey) = facts_of(site), scenery.storeys.get(element.storey or "", (None, None))
    meant, host = (
        concept(element.concept_id),
        next((e.name for e in site.elements if e.global_id == element.host), None),
    )
    references = uniclass_references(taxonomy, element.class_id, element.concept_id)
    sizes = [_row(key, size.value, "" if size.measured else " (assumed)") for key, size in element.dimensions.items()]
    groups: dict[str, Iterable[Row]] = {
        "Lane": _fact_rows(facts.get(element.global_id, {})),
        "Accuracy": _accuracy_rows(element),
        "Dimensions": sizes,
        "Attributes": [(key, str(value)) for key, value in element.attributes.items()],
        "Classification": [
            ("Class", shown_class),
            ("Concept", meant.name),
            ("IFC", ".".join(filter(None, (meant.ifc_entity, meant.predefined_type)))),
            *(("Uniclass", f"{code} {title}") for code, title in references),
        ],
        "Identity": [("GlobalId", element.global_id), ("Storey", storey.name if storey else None), ("Set in", host)],
    }
    cards = [_card(element.name, [number], groups)]
    if building and building.global_id in facts:
        about: dict[str, list[Row]] = {
            "Building": _fact_rows(facts[building.global_id]),
            "Identity": [("GlobalId", building.global_id)],
        }
        cards.append(_card(f"Building {building.name}", scenery.meant_by([building.global_id]), about))
    return cards


def point_card(subject: Subject, xyz_m: Floats, shown_class: str | None) -> Card:
    frame = subject.frame
    matrix = upright_metres(subject.up, (frame.plan_unit_m, frame.height_unit_m))
    position = [(axis, f"{value:.3f}") for axis, value in zip("XYZ", np.linalg.solve(matrix, xyz_m + frame.origin_m))]
    return _card("Point", [], {"": [("Class", shown_class), *position, ("System", describe_crs(frame).code)]})


def _card(title: str, elements: list[int], groups: Mapping[str, Iterable[Row]]) -> Card:
    known = {heading: [row for row in rows if row[1] is not None] for heading, rows in groups.items()}
    return {"title": title, "elements": elements, "groups": [group for group in known.items() if group[1]]}


def _accuracy_rows(element: Element) -> list[Row]:
    survey = element.survey

    def shown(value: float | None, factor: float, form: str) -> str | None:
        return None if value is None else form.format(value * factor)

    return [
        ("Level of accuracy", loa(survey.p95_m) or "not measured"),
        ("95% of points within", shown(survey.p95_m, 1000, "{:.1f} mm")),
        ("RMS deviation", shown(survey.rms_m, 1000, "{:.1f} mm")),
        ("Surface seen", shown(survey.coverage, 1, "{:.0%}")),
        ("Lean", shown(survey.lean_deg, 1, "{:.2f}°")),
        ("Label confidence", shown(survey.confidence, 1, "{:.0%}")),
        ("Points", f"{survey.points:,}"),
    ]


def _fact_rows(facts: Mapping[str, Value]) -> list[Row]:
    """Each fact, followed by its reason if it has one. Terms such as `single_sided` are told in words."""
    rows: list[Row] = []
    for key, value in facts.items():
        if key.endswith("_because"):
            continue
        reason = f" ({facts[f'{key}_because']})" if f"{key}_because" in facts else ""
        name, text = _row(key, value, reason)
        is_the_users = key.startswith("user:") or key in ("scenic_spot", "history")
        rows.append((name, text if is_the_users else text.replace("_", " ")))
    return rows


def _row(key: str, value: Value, remark: str) -> tuple[str, str]:
    if key.startswith("user:"):
        return key.removeprefix("user:"), str(value)
    stem, _, unit = key.rpartition("_")
    value = round(value, 1) if unit == "deg" and isinstance(value, float) else value
    text = (
        ("no", "yes")[value] if isinstance(value, bool) else f"{value:.10g}" if isinstance(value, float) else str(value)
    )
    if unit == "share" and isinstance(value, float):
        text = f"{value:.0%}"
    if unit in _UNITS:
        key, text = stem, text + _UNITS[unit]
    return key.replace("_", " ").capitalize(), text + remark
