"""The element schedule as CSV: one row for each element."""

from collections.abc import Iterator
from pathlib import Path

from hbim.checking.accuracy import loa
from hbim.core.files import PathLike, staged_file
from hbim.core.site import Site, Value
from hbim.export.places import to_survey
from hbim.geometry.solids import mesh_of
from hbim.taxonomy import Taxonomy, concept, uniclass_references
from hbim.taxonomy.tables import table_text

_FIRST_SIZES = ("length_m", "width_m", "height_m", "thickness_m", "area_m2", "volume_m3")


def write_schedule(site: Site, path: PathLike) -> None:
    """UTF-8 with a byte order mark, by which Excel knows it."""
    rows = list(schedule_rows(site))
    text = table_text([rows[0] if rows else ["global_id"], *(map(_cell, row.values()) for row in rows)])
    with staged_file(Path(path)) as staged:
        staged.write_text(text, encoding="utf-8-sig")


def schedule_rows(site: Site) -> Iterator[dict[str, Value | None]]:
    """Rows with the same columns. `x`, `y` and `z` are the middle of the element's box in survey coordinates."""
    taxonomy, frame = Taxonomy.from_data(site.taxonomy), site.frame
    storeys = [(building, storey) for building in site.buildings for storey in building.storeys]
    places = {storey.global_id: (building.name, storey.name) for building, storey in storeys}
    names = {space.global_id: space.name for _, storey in storeys for space in storey.spaces}
    names |= {element.global_id: element.name for element in site.elements}
    sizes = dict.fromkeys([*_FIRST_SIZES, *sorted({key for element in site.elements for key in element.dimensions})])
    attributes = sorted({key for element in site.elements for key in element.attributes})
    for element in site.elements:
        what, survey, own = concept(element.concept_id), element.survey, taxonomy.get(element.class_id)
        building, storey = places.get(element.storey or "", (None, None))
        vertices_m = mesh_of(element.shapes).vertices_m
        middle_m = (vertices_m.min(axis=0) + vertices_m.max(axis=0)) / 2
        middle = to_survey(frame, middle_m[None])[0].round(3).tolist()
        yield {
            "global_id": element.global_id,
            "name": element.name,
            "class_id": element.class_id,
            "class": own.name if own else None,
            "concept": what.key,
            "ifc_entity": what.ifc_entity,
            "uniclass": "; ".join(code for code, _ in uniclass_references(taxonomy, element.class_id, what.id)),
            "type": element.component,
            "building": building,
            "storey": storey,
            "spaces": "; ".join(names[space] for space in element.spaces),
            "host": names.get(element.host or ""),
            "is_external": element.is_external,
            **dict(zip("xyz", middle)),
            **{key: element.dimensions[key].value if key in element.dimensions else None for key in sizes},
            "assumed": "; ".join(key for key, size in element.dimensions.items() if not size.measured),
            "points": survey.points,
            "rms_m": survey.rms_m,
            "p95_m": survey.p95_m,
            "tolerance_m": survey.tolerance_m,
            "loa": loa(survey.p95_m),
            "coverage": survey.coverage,
            "lean_deg": survey.lean_deg,
            "confidence": survey.confidence,
            "colour": survey.colour and f"#{bytes(survey.colour).hex()}",
            **{f"attribute {key}": element.attributes.get(key) for key in attributes},
        }


def _cell(value: Value | None) -> Value | None:
    return f"{value:.4f}".rstrip("0").rstrip(".") if isinstance(value, float) else value
