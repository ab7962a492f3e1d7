"""Find a taxonomy by its name or its file."""

import json
import logging
from functools import cache
from pathlib import Path
from typing import Any

from hbim.core.errors import HbimError
from hbim.core.files import PathLike
from hbim.taxonomy.building import build_taxonomy
from hbim.taxonomy.names import nearest, plain
from hbim.taxonomy.ontology import DATA, concepts
from hbim.taxonomy.tables import read_text
from hbim.taxonomy.tree import LINKS, TaxonClass, Taxonomy

HUB = "heritage"


@cache
def built_in_names() -> tuple[str, ...]:
    """The hub, then every file in `taxonomies/`."""
    return (HUB, *sorted(path.stem for path in (DATA / "taxonomies").glob("*.json")))


@cache
def hub() -> Taxonomy:
    """The hub's concepts as a taxonomy."""
    classes = tuple(
        TaxonClass(
            each.id,
            each.name,
            code=each.key,
            parent_id=concepts()[each.kinds[1]].id if len(each.kinds) > 1 else None,
            colour=each.colour,
            definition=each.definition,
            name_zh=each.name_zh,
            synonyms=tuple(sorted(each.synonyms)),
            exact=(each.key,),
        )
        for each in concepts().values()
    )
    return Taxonomy(HUB, classes, title="The hub: elements of heritage buildings and their settings")


@cache
def _built_in(name: str) -> Taxonomy:
    return hub() if name == HUB else _read_json(DATA / "taxonomies" / f"{name}.json")


def load_taxonomy(name_or_path: PathLike | Taxonomy) -> Taxonomy:
    """A built-in taxonomy, or one in a CSV, JSON, OWL or NBS workbook file. Warns of classes that match nothing."""
    if isinstance(name_or_path, Taxonomy):
        return name_or_path
    if name := built_in_called(name_or_path):
        return _built_in(name)
    taxonomy = read_taxonomy(Path(name_or_path))
    if lost := unmatched(taxonomy):
        logging.getLogger(__name__).warning(
            "These classes of %s match no concept of the hub, so only a model trained on them finds them, and they are "
            "exported as proxies: %s. "
            "Give each a `match`; `hbim taxonomy check` suggests some.",
            taxonomy.name,
            ", ".join(each.name for each in lost),
        )
    return taxonomy


def built_in_called(name: PathLike) -> str | None:
    """The built-in taxonomy that `name` means, in any letter case."""
    return next((known for known in built_in_names() if plain(known) == plain(str(name))), None)


def is_built_in(taxonomy: Taxonomy) -> bool:
    """Whether this is one of hbim's own, now or as a run stored it. A user's `uniclass.csv` has only the name."""
    return taxonomy.name in built_in_names() and _built_in(taxonomy.name).title == taxonomy.title


def read_taxonomy(path: Path) -> Taxonomy:
    """Read a file in the format of its suffix. The readers load only when needed, since their libraries are slow to."""
    suffix = path.suffix.casefold()
    if suffix == ".json":
        return _read_json(path)
    if suffix in (".csv", ".tsv", ".txt"):
        from hbim.taxonomy.csv_format import read_csv

        return read_csv(path)
    if suffix == ".xlsx":
        from hbim.taxonomy.workbook import read_workbook

        return read_workbook(path)
    if suffix in (".ttl", ".owl", ".rdf", ".nt", ".jsonld"):
        from hbim.taxonomy.owl_reading import read_owl

        return read_owl(path)
    closest = "" if path.exists() else f" Did you mean {nearest(str(path), built_in_names())[0]}?"
    raise HbimError(
        f"Unknown taxonomy {str(path)!r}.{closest} Name one of {', '.join(built_in_names())}, "
        "or a .csv, .json, .ttl, .owl or .xlsx file."
    )


def _read_json(path: Path) -> Taxonomy:
    try:
        parsed = json.loads(read_text(path, "taxonomy"))
    except json.JSONDecodeError as error:
        raise HbimError(f"The taxonomy {path} is not valid JSON: {error}. Correct it there.") from error
    data: dict[str, Any] = {"name": path.stem} | (parsed if isinstance(parsed, dict) else {"classes": parsed})
    taxonomy = build_taxonomy(data)
    if "format" in data:
        return taxonomy
    # Without hbim's format mark the file was typed, and as in a CSV a class with no links is matched by its name.
    from hbim.taxonomy.linking import links_by_name, share_concepts

    rows = [
        row if row.keys() & LINKS else row | links_by_name(row.get("name", ""), row.get("code", ""))
        for row in data["classes"]
    ]
    share_concepts(rows)
    return build_taxonomy(data | {"classes": rows})


def unmatched(taxonomy: Taxonomy) -> list[TaxonClass]:
    """The classes that mean nothing to the hub. A Uniclass code has a meaning of its own, so is not among them,
    and neither is a class that only groups others which all have one.
    """
    if taxonomy.scheme == "uniclass":
        return []
    lost = [each for each in taxonomy.classes if not (each.same_as or taxonomy.meaning(each.id))]
    parents = {each.parent_id for each in taxonomy.classes}
    at_fault = {above.id for each in lost if each.id not in parents for above in taxonomy.lineage(each.id)}
    return [each for each in lost if each.id in at_fault]
