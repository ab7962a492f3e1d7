"""The Uniclass codes that an element is given, whatever the taxonomy of its class."""

from hbim.taxonomy.loading import load_taxonomy
from hbim.taxonomy.ontology import concept
from hbim.taxonomy.tree import Taxonomy


def uniclass_references(taxonomy: Taxonomy, class_id: int, concept_id: int) -> tuple[tuple[str, str], ...]:
    """An element's official (code, title) in each Uniclass table: its class's own if it has one, else its concept's."""
    by_table = {code[:2]: (code, title) for code, title in concept(concept_id).uniclass}
    own = taxonomy.get(class_id)
    if own and own.same_as.startswith("uniclass:"):
        taxonomy = load_taxonomy("uniclass")
        own = taxonomy.find(own.same_as.partition(":")[2])
    if own and own.code and taxonomy.scheme == "uniclass":
        by_table[own.code[:2]] = own.code, own.name
    return tuple(by_table.values())
