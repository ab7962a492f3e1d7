"""A site's elements under a taxonomy: what they are called, and their classes under another."""

from collections import Counter
from dataclasses import replace

from hbim.core.site import Element, Site, Tally
from hbim.taxonomy.mapping import Overrides, map_labelled
from hbim.taxonomy.ontology import concept
from hbim.taxonomy.points import map_point, warn_of_losses
from hbim.taxonomy.tree import Taxonomy


def word_for(taxonomy: Taxonomy, class_id: int, concept_id: int) -> str:
    """The user's own name for a thing if its class means just that, and otherwise its concept's."""
    taxon = taxonomy.get(class_id)
    return taxon.name if taxon and taxonomy.concept_id(taxon.id) == concept_id else concept(concept_id).name


def map_site(site: Site, target: Taxonomy, *, tier: int | None = None, overrides: Overrides | None = None) -> Site:
    """The site with its classes in `target`. Concepts, shapes and GlobalIds stay; a warning counts what lost detail."""
    source = Taxonomy.from_data(site.taxonomy)
    counts = Counter((element.class_id, element.concept_id) for element in site.elements)
    answers = {pair: map_labelled(*pair, source, target, tier=tier, overrides=overrides) for pair in counts}
    warn_of_losses([(answer, counts[pair]) for pair, answer in answers.items() if answer], source, target, "elements")

    def mapped(element: Element) -> Element:
        answer = answers[element.class_id, element.concept_id]
        return replace(element, class_id=answer.class_id if answer else target.unlabelled_id)

    def recounted(tally: Tally) -> Tally:
        answer = map_point(tally.class_id, tally.concept_id, source, target, tier, overrides)
        return replace(tally, class_id=answer.class_id if answer else target.unlabelled_id)

    settings = dict(site.provenance.settings)
    if settings.get("taxonomy", target.name) != target.name:
        settings = {"fitted_under": settings["taxonomy"]} | settings | {"taxonomy": target.name}
    return replace(
        site,
        taxonomy=target.to_data(),
        elements=tuple(map(mapped, site.elements)),
        tallies=tuple(map(recounted, site.tallies)),
        provenance=replace(site.provenance, settings=settings),
    )
