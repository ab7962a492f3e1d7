"""A file against its schema and against an Information Delivery Specification."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hbim.checking.reading import Model
from hbim.checking.verdict import Note, Verdict, named, verdict
from hbim.core.errors import HbimError
from hbim.core.files import require_file

OUR_IDS = Path(__file__).with_name("survey.ids")
_LONGEST = 400


def check_schema(path: Path, express_rules: bool = True) -> Verdict:
    """Syntax, attribute types and cardinalities and, with `express_rules`, the schema's WHERE and global rules."""
    title = "The file follows its schema" + (" and its EXPRESS rules" if express_rules else "")
    return verdict("schema", title, _schema_findings(path, express_rules))


def _schema_findings(path: Path, express_rules: bool) -> Iterator[str]:
    from ifcopenshell import validate

    log = validate.json_logger()
    validate.validate(str(path), log, express_rules=express_rules)
    for statement in log.statements:
        instance = statement.get("instance")
        where = [named(instance) if hasattr(instance, "is_a") else None, statement.get("attribute")]
        message = " ".join(statement["message"].split())
        finding = ": ".join(part for part in (*where, message) if part)[:_LONGEST]
        yield finding if statement["level"].lower() == "error" else Note(finding)


def read_ids(path: Path) -> Any:
    from ifctester import ids

    require_file(path, "IDS file")
    try:
        return ids.open(str(path), validate=True)
    except Exception as error:  # The XML parser and the XML schema each have their own classes.
        cause = getattr(error, "xml_error", error)
        reason = getattr(cause, "reason", None) or str(cause).partition("\n")[0]
        raise HbimError(
            f"{path} is not a valid IDS 1.0 file: {reason.rstrip('.')}. Correct it in an IDS editor."
        ) from error


def check_ids(model: Model, ids: Any) -> list[Verdict]:
    """One verdict for each specification of a newly read IDS."""
    from ifctester.facet import get_pset, get_psets

    for cached in (get_pset, get_psets):  # They may hold another model's properties.
        cached.cache_clear()
    return [
        verdict(f"ids-{number}", specification.name, _ids_findings(specification, model))
        for number, specification in enumerate(ids.specifications, 1)
    ]


def _ids_findings(specification: Any, model: Model) -> Iterator[str]:
    specification.validate(model)
    if specification.status is False:
        failures = [(facet, failure) for facet in specification.requirements for failure in facet.failures]
        for facet, failure in failures:
            asked = facet.to_string("requirement", specification, facet)
            yield f"{named(failure['element'])}: {asked}. {failure['reason']}"[:_LONGEST]
        if not failures:
            yield from (f"{named(entity)} is prohibited." for entity in specification.applicable_entities)
        if not specification.applicable_entities:
            yield "The file holds nothing that this required specification applies to."
