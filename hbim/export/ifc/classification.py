"""An element's class as classification references: Uniclass, and the site's own taxonomy."""

import json
from itertools import batched

from hbim.core.site import Element
from hbim.export.ifc.draft import LABEL_LENGTH, Draft
from hbim.export.ifc.properties import write_properties
from hbim.export.ifc.step import Token
from hbim.taxonomy import Taxonomy, concept, uniclass_references
from hbim.taxonomy.loading import is_built_in

_UNICLASS = ("Uniclass 2015", "NBS", "April 2024", "Uniclass, © NBS, CC BY-ND 4.0: EF v1.15, Ss v1.34, Pr v1.34")
_PART_LETTERS = 15_000  # STEP allows a string 32,769 bytes, and doubles its backslashes and apostrophes.


def taxonomy_parts(taxonomy: Taxonomy) -> dict[str, str]:
    """A user's taxonomy as JSON in numbered parts. The references alone lack its tree and its unused classes."""
    text = "" if is_built_in(taxonomy) else json.dumps(taxonomy.to_data(), separators=(",", ":"))
    parts = batched(text, _PART_LETTERS, strict=False)
    return {f"Part{number:03}": "".join(part) for number, part in enumerate(parts, 1)}


def classify(draft: Draft, taxonomy: Taxonomy, element: Element, product: Token) -> None:
    for code, title in uniclass_references(taxonomy, element.class_id, element.concept_id):
        _refer(draft, product, _UNICLASS, code, title)
    own = taxonomy.get(element.class_id)
    # Under the Uniclass scheme a class's code is among the references above, and one without a code is not Uniclass.
    if own and taxonomy.scheme != "uniclass":
        source = taxonomy.name, "hbim", "1", taxonomy.title or None
        _refer(draft, product, source, own.code or str(own.id), own.name)
    names = {
        "Concept": concept(element.concept_id).key,
        "ConceptId": int(element.concept_id),
        "Taxonomy": taxonomy.name,
        "Class": own and own.name,
        "ClassId": int(element.class_id),
    }
    write_properties(draft, product, element.global_id, "hbim_Class", names)


def _refer(draft: Draft, product: Token, source: tuple[str, str, str, str | None], code: str, title: str) -> None:
    name, publisher, edition, description = source
    system = draft.share(
        "IfcClassification", Name=name[:LABEL_LENGTH], Source=publisher, Edition=edition, Description=description
    )
    code, title = code[:LABEL_LENGTH], title[:LABEL_LENGTH]
    reference = draft.share(
        "IfcClassificationReference", Identification=code, ItemReference=code, Name=title, ReferencedSource=system
    )
    draft.relate("IfcRelAssociatesClassification", reference, f"{publisher} {name} {code} {title}", product)
