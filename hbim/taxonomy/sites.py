"""A site's elements under a taxonomy: what they are called, and their classes under another."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from hbim.core.site import Element, Site
from hbim.taxonomy.mapping import Overrides, map_class, map_labelled
from hbim.taxonomy.ontology import concept
from hbim.taxonomy.points import warn_of_losses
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

    def regrouped(points: Mapping[int, int]) -> dict[int, int]:
        totals: Counter[int] = Counter()
        for class_id, count in points.items():
            answer = source.get(class_id) and map_class(class_id, source, target, tier=tier, overrides=overrides)
            totals[answer.class_id if answer else target.unlabelled_id] += count
        return dict(totals)

    return replace(
        site,
        taxonomy=target.to_data(),
        elements=tuple(map(mapped, site.elements)),
        points=regrouped(site.points),
        unmodelled_points=regrouped(site.unmodelled_points),
    )
