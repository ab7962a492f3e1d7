"""An element's class in the user's terms; its concept stands in where their taxonomy has no class for it."""

from hbim.core.site import Element
from hbim.taxonomy import Taxonomy, concept

UNLABELLED_COLOUR = (200, 200, 200)


def class_name(taxonomy: Taxonomy, element: Element) -> str:
    return (taxonomy.get(element.class_id) or concept(element.concept_id)).name


def class_colour(taxonomy: Taxonomy, element: Element) -> tuple[int, int, int]:
    return (taxonomy.get(element.class_id) or concept(element.concept_id)).colour
