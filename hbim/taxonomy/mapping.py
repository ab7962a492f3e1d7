"""What a class of one taxonomy is in another, by meaning, through the hub."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hbim.core.errors import HbimError
from hbim.taxonomy.loading import hub, is_built_in
from hbim.taxonomy.ontology import concept, concepts
from hbim.taxonomy.tree import TaxonClass, Taxonomy

RELATIONS = ("exact", "close", "broader", "part of", "narrower")


@dataclass(frozen=True, slots=True)
class Match:
    """A class of the target. As in SKOS, `broader` says that it is the broader one; `part of`, that it is the whole."""

    target: TaxonClass
    relation: str


@dataclass(frozen=True, slots=True)
class Answer:
    """A class's matches, best first, and the one id that its points get."""

    source: TaxonClass
    matches: tuple[Match, ...]
    class_id: int

    @property
    def relation(self) -> str:
        """The best match's relation, or `none`."""
        return self.matches[0].relation if self.matches else "none"


Overrides = Mapping[int, Sequence[Match]]


def map_class(
    class_id: int, source: Taxonomy, target: Taxonomy, *, tier: int | None = None, overrides: Overrides | None = None
) -> Answer:
    """Map one class. `overrides` replace the matches of the source ids that they hold; `tier` rolls the result up."""
    if tier is not None and tier < 1:
        raise HbimError(f"There is no tier {tier}. The top tier is 1.")
    own = source.lineage(class_id)[-1]
    matches = list(overrides[class_id]) if overrides and class_id in overrides else _matches(own, source, target)
    matches.sort(key=lambda match: RELATIONS.index(match.relation))
    chosen = _settle(matches, target)
    if tier is not None:
        matches = _rolled_up(matches, target, tier)
        chosen = chosen and target.lineage(chosen.id)[:tier][-1]
    return Answer(own, tuple(matches), chosen.id if chosen else target.unlabelled_id)


def map_labelled(
    class_id: int,
    concept_id: int,
    source: Taxonomy,
    target: Taxonomy,
    *,
    tier: int | None = None,
    overrides: Overrides | None = None,
) -> Answer | None:
    """Map something that has both a class and a hub concept, by whichever says more; None if it has neither.

    A run under Uniclass knows which of its EF_20_10 are columns, so those become RW-MAPCD's Pillar.
    """
    by_class = map_class(class_id, source, target, tier=tier, overrides=overrides) if source.get(class_id) else None
    if concept_id in (0, source.concept_id(class_id)) or class_id in (overrides or ()):
        return by_class
    if by_class and _twins(by_class.source, source, target) and target != hub():
        return by_class
    return map_class(concept(concept_id).id, hub(), target, tier=tier)


def agrees(class_id: int, concept_id: int, taxonomy: Taxonomy) -> bool:
    """Whether a concept can stand beside a class. It cannot once the class has been edited to something else."""
    if not hub().get(concept_id):
        return False
    mapped = map_class(concept_id, hub(), taxonomy).class_id
    return class_id in (mapped, *(each.id for each in taxonomy.lineage(mapped)))


def _settle(matches: list[Match], target: Taxonomy) -> TaxonClass | None:
    """One class for the points. There is no choosing among several: they go to a common parent, or to none."""
    if not matches:
        return target.catch_all
    rivals = [match.target for match in matches if match.relation == matches[0].relation]
    if len(rivals) == 1 and matches[0].relation == "narrower":
        return None
    shared = [tier[0] for tier in zip(*(target.lineage(each.id) for each in rivals)) if len(set(tier)) == 1]
    return shared[-1] if shared else None


def _rolled_up(matches: list[Match], target: Taxonomy, tier: int) -> list[Match]:
    rolled: dict[int, Match] = {}
    for match in matches:
        top = target.lineage(match.target.id)[:tier][-1]
        widened = top != match.target and match.relation in ("exact", "close")
        rolled.setdefault(top.id, Match(top, "broader" if widened else match.relation))
    return list(rolled.values())


def _matches(own: TaxonClass, source: Taxonomy, target: Taxonomy) -> list[Match]:
    if twins := _twins(own, source, target):
        return [Match(each, "exact") for each in twins]
    key, relation = source.meaning(own.id) or (None, "broader")
    found = next((matches for matches in _holders(key, relation, own, source, target) if matches), [])
    # A shared ancestor is surer than the hub, unless the hub finds something within it.
    for ancestor in reversed(source.lineage(own.id)[:-1]):
        if twins := _twins(ancestor, source, target):
            if not any(twins[0] in target.lineage(match.target.id) for match in found):
                found = [Match(twins[0], "broader")]
            break
    if found and found[0].relation in ("exact", "part of"):
        return found
    within = [*own.narrower, *([key] if key and relation != "broader" else [])]
    narrower = _within(within, target, parts=False) or ([] if found else _within(within, target, parts=True))
    taken = {each.id for match in found for each in target.lineage(match.target.id)}
    return found + [Match(each, "narrower") for each in narrower if each.id not in taken]


def _twins(own: TaxonClass, source: Taxonomy, target: Taxonomy) -> list[TaxonClass]:
    """The target's classes that are `own` itself: in one taxonomy, by an official code, or by a stated `same_as`."""
    if source.name == target.name and target.get(own.id) == own:
        return [own]
    if source.scheme and source.scheme == target.scheme and own.code in target.by_code:
        return [target.by_code[own.code]]
    name, _, number = own.same_as.partition(":")
    if name == target.name and number.isdecimal() and is_built_in(target) and (named := target.get(int(number))):
        return [named]
    identity = f"{source.name}:{own.id}" if is_built_in(source) else own.same_as
    return [each for each in target.borrowed if each.same_as == identity]


def _holders(
    key: str | None, relation: str, own: TaxonClass, source: Taxonomy, target: Taxonomy
) -> Iterator[list[Match]]:
    """The ways in which a target class can take all of a class's points, best first."""
    if key is None:
        return

    def linked(links: Iterable[str], keys: Iterable[str], answer: str) -> Iterator[list[Match]]:
        for each in keys:
            for link in links:
                yield [Match(found, answer) for found in _deepest(target.linked.get((link, each), []), target)]

    meant, any_link = concepts()[key], ("exact", "narrower", "close")
    yield from linked(["exact"], [key], relation)
    yield from linked(["narrower"], [key], "broader")
    yield from linked(["close"], [key], "close")
    yield from linked(["exact", "close"], own.close, "close")
    # Its place in its own tree counts too: Uniclass's domed roofs are domes, and also roofs.
    inherited = [each for ancestor in reversed(source.lineage(own.id)[:-1]) for each in ancestor.exact]
    yield from linked(any_link, [*meant.kinds[1:], *inherited], "broader")
    yield from linked(["exact", "narrower"], meant.close, "close")
    for whole in wholes(key):
        yield from linked(any_link, concepts()[whole].kinds, "part of")


def wholes(key: str) -> Iterator[str]:
    """What a concept is part of, from the nearest whole outwards."""
    while whole := concepts()[key].part_of:
        yield (key := whole)


def _deepest(classes: list[TaxonClass], taxonomy: Taxonomy) -> list[TaxonClass]:
    ancestors = {ancestor.id for each in classes for ancestor in taxonomy.lineage(each.id)[:-1]}
    return [each for each in classes if each.id not in ancestors]


def _within(keys: list[str], target: Taxonomy, *, parts: bool) -> list[TaxonClass]:
    """The target's highest classes that are kinds, or parts, of the concepts."""
    inside = {
        each.id
        for each in (target.classes if keys else ())
        for key in each.exact + each.broader
        if set(keys).intersection(wholes(key) if parts else concepts()[key].kinds)
    }
    highest = (i for i in sorted(inside) if not any(each.id in inside for each in target.lineage(i)[:-1]))
    return [target.lineage(i)[-1] for i in highest]
