"""What a person should know about a taxonomy that loads: classes that match nothing, and doubtful places."""

from collections import Counter
from collections.abc import Iterator

from hbim.taxonomy.loading import unmatched
from hbim.taxonomy.mapping import wholes
from hbim.taxonomy.names import plain
from hbim.taxonomy.ontology import concepts, nearest_concepts
from hbim.taxonomy.tree import Taxonomy


def unmatched_lines(taxonomy: Taxonomy) -> Iterator[str]:
    """A line for each class that would be exported as a proxy, with the concepts that it may have meant."""
    for each in unmatched(taxonomy):
        yield f"unmatched name {each.name!r} (id {each.id}): the nearest are {', '.join(nearest_concepts(each.name))}"


def notes(taxonomy: Taxonomy) -> Iterator[str]:
    """Things that may be meant, but often are not."""
    names = Counter(plain(each.name) for each in taxonomy.classes)
    for each in taxonomy.classes:
        if names[plain(each.name)] > 1 and not each.code:
            yield f"{each.name!r} (id {each.id}) shares its name, so can be named only by its id"
        key, _ = taxonomy.meaning(each.id) or ("", "")
        for above in taxonomy.lineage(each.id)[:-1] if each.exact else ():
            if above.exact and above.exact[0] not in concepts()[key].kinds:
                tie = "is part of" if above.exact[0] in wholes(key) else "is no kind of"
                yield f"{each.name!r} is under {above.name!r}, but in the hub {key} {tie} {above.exact[0]}"


def tree_text(taxonomy: Taxonomy, tier: int | None = None) -> str:
    """The classes as an indented tree, each with its id and its meaning in the hub."""
    children: dict[int | None, list[int]] = {}
    for each in taxonomy.classes:
        children.setdefault(each.parent_id, []).append(each.id)
    lines = [f"{taxonomy.name}{': ' * bool(taxonomy.title)}{taxonomy.title}"]
    waiting = [(i, "", i == children[None][-1]) for i in reversed(children[None])]
    while waiting:
        class_id, indent, is_last = waiting.pop()
        line = taxonomy.lineage(class_id)
        each, (key, relation) = line[-1], taxonomy.meaning(class_id) or ("", "")
        without = "group" if class_id in children else "no match"
        meaning = {"exact": f"= {key}", "close": f"~ {key}", "broader": f"< {key}", "": without}[relation]
        aside = ", ".join(filter(None, (each.name_zh, *each.synonyms))) if each.code == key else meaning
        lines.append(f"{indent}{'└── ' if is_last else '├── '}{each.id} {each}  ({aside})")
        below = children.get(class_id, []) if tier is None or len(line) < tier else []
        waiting += [(i, indent + ("    " if is_last else "│   "), i == below[-1]) for i in reversed(below)]
    return "\n".join([*lines, f"{taxonomy.unlabelled_id} is unlabelled. {taxonomy.credit}".strip()])
