"""Run a query, after making sure that it names nothing that cannot exist."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import unquote

from pyoxigraph import NamedNode, QueryBoolean, QueryTriples, Store

from hbim.core.errors import HbimError
from hbim.export.run_files import USUAL_ATTRIBUTES
from hbim.query.results import Result
from hbim.query.syntax import PREFIXED_NAME, declared_prefixes, without_texts
from hbim.taxonomy import built_in_names, concepts, load_taxonomy
from hbim.taxonomy.building import UNICLASS_CODE
from hbim.taxonomy.names import nearest, plain
from hbim.taxonomy.ontology import DATA, uniclass_titles
from hbim.taxonomy.turtle import PREFIXES, class_terms


def run_query(store: Store, sparql: str, most_rows: int | None = None) -> Result:
    """Answer a query that `check_syntax` has passed. An answer of more than `most_rows` is refused."""
    schemes = store.quads_for_pattern(None, NamedNode(PREFIXES["hbim"] + "taxonomy"), None)
    own = next((f"{quad.object.value}#" for quad in schemes), "urn:hbim:taxonomy:heritage#")  # type: ignore[union-attr]
    prefixes = PREFIXES | {"my": own}
    _check_names(store, sparql, prefixes)
    try:
        answer: Any = store.query(
            sparql, prefixes=prefixes, use_default_graph_as_union=bool(list(store.named_graphs()))
        )
        if isinstance(answer, QueryBoolean):
            return Result(prefixes, boolean=bool(answer))
        rows = [tuple(row) for row in islice(answer, most_rows and most_rows + 1)]
        if most_rows and len(rows) > most_rows:
            raise HbimError(f"The answer has more than {most_rows:,} rows. Narrow the query, or give it a LIMIT.")
        if isinstance(answer, QueryTriples):
            return Result(prefixes, ("subject", "predicate", "object"), list(dict.fromkeys(rows)), is_graph=True)
        return Result(prefixes, tuple(each.value for each in answer.variables), rows)
    except (SyntaxError, RuntimeError, ValueError) as error:
        raise HbimError(f"The query cannot be run: {error}.") from error


def _check_names(store: Store, sparql: str, prefixes: Mapping[str, str]) -> None:
    """A misspelt class would match nothing, and pass for an answer."""
    redeclared = declared_prefixes(sparql)
    for prefix, name in PREFIXED_NAME.findall(without_texts(sparql)):
        if prefix == "user" and prefix not in redeclared:
            _check_attribute(store, name)
        if prefix in redeclared or prefix not in _known_names() or name in _known_names()[prefix]:
            continue
        node = NamedNode(prefixes[prefix] + name)
        patterns = (node, None, None), (None, node, None), (None, None, node)
        if any(next(store.quads_for_pattern(*pattern), None) for pattern in patterns):
            continue
        if prefix == "uniclass" and UNICLASS_CODE.fullmatch(name) and not name.startswith("EF"):
            continue  # hbim ships only a few of the codes of the other tables.
        if prefix == "beo" and _mirrors_ifc(name):
            continue
        known = _known_names()[prefix]
        if prefix == "my":
            known = _own_classes(store, prefixes["my"])
        labels = {uniclass_titles().get(each, each): each for each in known} | {each: each for each in known}
        close = dict.fromkeys(f"{prefix}:{labels[label]}" for label in nearest(unquote(name), labels))
        remedy = f"The nearest are: {', '.join(close)}." if close else "This graph has no taxonomy of your own."
        raise HbimError(f"The query names {prefix}:{name}, which does not exist. {remedy}")


def _check_attribute(store: Store, name: str) -> None:
    """An attribute may not have been recorded yet, so only one that is nearly another's name is refused."""
    space = PREFIXES["user"]
    if name in USUAL_ATTRIBUTES or next(store.quads_for_pattern(None, NamedNode(space + name), None), None):
        return
    rows: Any = store.query(f'SELECT DISTINCT ?p {{ ?s ?p ?o FILTER STRSTARTS(STR(?p), "{space}") }}')
    known = {plain(each): each for each in (*USUAL_ATTRIBUTES, *(row[0].value.removeprefix(space) for row in rows))}
    if close := get_close_matches(plain(name), known, 1, 0.85):
        raise HbimError(f"The query names user:{name}, which nothing has. The nearest is user:{known[close[0]]}.")


def _mirrors_ifc(name: str) -> bool:
    """BEO has a class for each of IFC4's elements and their predefined types, of which hbim writes only some."""
    from hbim.export.ifc.step import declaration, enum_values

    stem, _, kind = name.partition("-")
    entity = f"Ifc{stem}"
    if (declared := declaration("IFC4", entity)) is None or declared.name() != entity:
        return False
    return not kind or kind in enum_values("IFC4", entity, "PredefinedType")


def _own_classes(store: Store, namespace: str) -> set[str]:
    members = store.quads_for_pattern(None, NamedNode(PREFIXES["skos"] + "inScheme"), NamedNode(namespace[:-1]))
    iris: list[str] = [quad.subject.value for quad in members]  # type: ignore[union-attr]
    return {iri.removeprefix(namespace) for iri in iris if iri.startswith(namespace)}


@cache
def _known_names() -> Mapping[str, set[str]]:
    vocabulary = (DATA / "ontology" / "vocabulary.ttl").read_text(encoding="utf-8")
    terms = re.findall(r"(?m)^hbim:\w+", vocabulary)
    terms += [term for name in built_in_names() for term in class_terms(load_taxonomy(name)).values()]
    known: dict[str, set[str]] = {"my": set(), "beo": {each.beo for each in concepts().values() if each.beo}}
    for prefix, _, name in (term.partition(":") for term in terms):
        known.setdefault(prefix, set()).add(name)
    return known
