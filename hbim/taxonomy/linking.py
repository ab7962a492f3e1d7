"""Link a class that a user has typed to the hub: by the match that they state, or else by its name."""

from collections import Counter

from hbim.core.errors import HbimError
from hbim.taxonomy.building import UNICLASS_CODE, Row
from hbim.taxonomy.loading import HUB, built_in_names, load_taxonomy
from hbim.taxonomy.names import plain
from hbim.taxonomy.ontology import concept_called, concept_named
from hbim.taxonomy.tree import LINKS


def links_of(match: str) -> Row:
    """The links meant by a hub label, a Uniclass code or `taxonomy:class`."""
    name, colon, label = (part.strip() for part in match.partition(":"))
    if not colon:
        name, label = "uniclass" if UNICLASS_CODE.fullmatch(match) else HUB, match
    if name.casefold() not in built_in_names():
        raise HbimError(f"The match {match!r} names no built-in taxonomy. They are: {', '.join(built_in_names())}.")
    if name.casefold() == HUB and not label.isdecimal():
        return {"exact": [concept_named(label).key]}
    taxonomy = load_taxonomy(name)
    found = taxonomy.find(label)
    links: Row = {link: list(keys) for link in LINKS if (keys := getattr(found, link))}
    if (meaning := taxonomy.meaning(found.id)) and meaning[1] == "broader":
        links["broader"] = [meaning[0]]
    return links | {"same_as": f"{taxonomy.name}:{found.id}"}


def links_by_name(name: str, code: str = "") -> Row:
    """The links of a class that states none: those of its Uniclass code, or of the concept that it is named after."""
    for text in (code, name.split(" ")[0]):
        if UNICLASS_CODE.fullmatch(text) and text in load_taxonomy("uniclass").by_code:
            return links_of(text)
    return {"exact": [found.key]} if (found := concept_called(name)) else {}


def share_concepts(rows: list[Row]) -> None:
    """Classes that match one concept cannot all equal it: each is a kind of it, but for one that bears its name."""
    sharing: dict[str, list[Row]] = {}
    for row in rows:
        for key in row.get("exact", ()):
            sharing.setdefault(key, []).append(row)
    for key, group in sharing.items():
        children = Counter(row.get("parent_id") for row in group)
        heads = (
            [row for row in group if children[row["id"]] and row.get("parent_id") not in {r["id"] for r in group}]
            or [row for row in group if plain(row["name"]) == plain(key)]
            or [row for row in group if concept_called(row["name"]) == concept_named(key)]
        )
        for row in group if len(group) > 1 else ():
            if heads != [row]:
                row["broader"] = row.pop("exact")
                row.pop("same_as", None)
