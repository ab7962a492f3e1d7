"""The model under check, with what several rules need worked out once."""

from functools import cached_property

from hbim.checking.facets import Facets, facets_of
from hbim.checking.parts import Part, read_parts
from hbim.checking.reading import Entity, Model, bodies_of, items_of, length_unit_m, physical_elements


class Subject:
    """`previous` is an earlier export of the same site, against which GlobalIds are compared."""

    def __init__(self, model: Model, previous: Subject | None = None) -> None:
        self.model = model
        self.previous = previous
        self._facets: dict[int, Facets | None] = {}

    @cached_property
    def unit_m(self) -> float:
        return length_unit_m(self.model)

    @cached_property
    def elements(self) -> list[Entity]:
        return physical_elements(self.model)

    @cached_property
    def parts(self) -> list[Part]:
        return read_parts(self.model, self.elements, self.facets)

    @cached_property
    def items(self) -> list[tuple[Entity, Entity]]:
        """Each body item once, with a product that shows it."""
        found = {item.id(): (item, p) for p in self.model.by_type("IfcProduct") for item in items_of(bodies_of(p))}
        return list(found.values())

    def facets(self, item: Entity) -> Facets | None:
        if item.id() not in self._facets:
            self._facets[item.id()] = facets_of(item, self.unit_m)
        return self._facets[item.id()]
