"""What an element is. Its concept stands in where the user's taxonomy has no class for it."""

from hbim.core.site import Element
from hbim.taxonomy import Taxonomy, concept

UNLABELLED_COLOUR = (200, 200, 200)


def bounds_spaces(element: Element) -> bool:
    """Whether it is a boundary of its spaces, and does not merely stand in them."""
    return concept(element.concept_id).shape in ("wall", "slab", "ceiling", "roof", "vault", "door", "window")


def is_built(element: Element) -> bool:
    return concept(element.concept_id).is_fabric


def is_plant(element: Element) -> bool:
    return concept(element.concept_id).shape == "plant"


def class_name(taxonomy: Taxonomy, element: Element) -> str:
    return (taxonomy.get(element.class_id) or concept(element.concept_id)).name


def class_colour(taxonomy: Taxonomy, element: Element) -> tuple[int, int, int]:
    return (taxonomy.get(element.class_id) or concept(element.concept_id)).colour
