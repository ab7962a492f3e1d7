"""Mappings as tables: ours written out as SSSOM, and a user's SSSOM or CSV read in to override them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from hbim.core.errors import HbimError
from hbim.taxonomy.mapping import Answer, Match, Overrides
from hbim.taxonomy.names import plain
from hbim.taxonomy.tables import cell_under, read_table, table_text, write_text
from hbim.taxonomy.tree import TaxonClass, Taxonomy
from hbim.taxonomy.turtle import PREFIXES, class_terms, scheme_iri

PREDICATES = {
    "exact": "skos:exactMatch",
    "close": "skos:closeMatch",
    "broader": "skos:broadMatch",
    "narrower": "skos:narrowMatch",
    "part of": "hbim:usuallyPartOf",
}
_COLUMNS = ("subject_id", "subject_label", "predicate_id", "object_id", "object_label", "mapping_justification")
_NO_TERM = "sssom:NoTermFound"
_RELATIONS = {plain(word): relation for relation, term in PREDICATES.items() for word in (relation, term)} | {
    plain("owl:equivalentClass"): "exact",
    plain("rdfs:subClassOf"): "broader",
    plain("BFO:0000050"): "part of",
    plain("skos:relatedMatch"): "close",
}
_FROM, _TO = ("subjectid", "subjectlabel", "from", "source"), ("objectid", "objectlabel", "to", "target")


def _terms(taxonomy: Taxonomy, prefix: str) -> Mapping[int, str]:
    """Both sides may be a user's own, so each has a prefix of its own."""
    return {i: f"{prefix}{term[2:]}" if term.startswith("my:") else term for i, term in class_terms(taxonomy).items()}


def write_sssom(answers: Iterable[Answer], source: Taxonomy, target: Taxonomy, path: Path) -> None:
    """Write an SSSOM table with its metadata. A class with no match has a row that says so."""
    separator = {".tsv": "\t", ".csv": ","}.get(path.suffix.casefold())
    if separator is None:
        raise HbimError(f"A table of mappings is written as SSSOM, and {path.name} is not named so. Use .tsv or .csv.")
    subjects, objects = _terms(source, "source"), _terms(target, "target")

    def rows() -> Iterator[list[str]]:
        yield [*_COLUMNS, "comment"]
        for answer in answers:
            subject = [subjects[answer.source.id], answer.source.name]
            # Each answer is a chain of links through the hub.
            end = ["semapv:MappingChaining", f"Points become {target.name_of(answer.class_id)} ({answer.class_id})"]
            for match in answer.matches:
                yield [*subject, PREDICATES[match.relation], objects[match.target.id], match.target.name, *end]
            if not answer.matches:
                yield [*subject, PREDICATES["exact"], _NO_TERM, "", *end]

    known = PREFIXES | {"source": f"{scheme_iri(source)}#", "target": f"{scheme_iri(target)}#"}
    used = {term.partition(":")[0] for term in (*subjects.values(), *objects.values(), *PREDICATES.values())}
    curies = {prefix: known[prefix] for prefix in sorted(used)}
    curies |= {"semapv": "https://w3id.org/semapv/vocab/", "sssom": "https://w3id.org/sssom/"}
    credits = " ".join(filter(None, (source.credit, target.credit)))
    metadata = {
        "mapping_set_id": f"{scheme_iri(source)}:to:{scheme_iri(target).rpartition(':')[2]}",
        "mapping_set_description": f"Derived through hbim's hub, whose own links are model-made. {credits}".strip(),
        "license": "https://w3id.org/sssom/license/unspecified",
        "mapping_tool": "hbim",
        "subject_source": f"scheme:{scheme_iri(source).removeprefix('urn:hbim:')}",
        "object_source": f"scheme:{scheme_iri(target).removeprefix('urn:hbim:')}",
    }
    curies["scheme"] = "urn:hbim:"
    lines = ["curie_map:", *(f"  {prefix}: {json.dumps(iri)}" for prefix, iri in curies.items())]
    lines += [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in metadata.items()]
    write_text("".join(f"#{line}\n" for line in lines) + table_text(rows(), separator), path)


def read_overrides(path: Path, source: Taxonomy, target: Taxonomy) -> Overrides:
    """Read SSSOM, or a table `from,to[,relation]` of ids, codes or names. An empty `to` means no match."""
    terms = [
        {unquote(term): i for i, term in _terms(*side).items()} for side in ((source, "source"), (target, "target"))
    ]
    overrides: dict[int, list[Match]] = {}
    for line, record in read_table(path, "mapping", (_FROM, _TO), "from,to,relation").items():
        if cell_under(record, ["predicatemodifier"]):
            raise HbimError(f"{path}, line {line}: hbim cannot use a negated mapping. Say what the class does map to.")
        word, label = cell_under(record, ("predicateid", "relation")) or "exact", cell_under(record, _TO)
        try:
            matches = overrides.setdefault(_find(cell_under(record, _FROM), source, terms[0]).id, [])
            if plain(word) == plain("none") or label in ("", _NO_TERM, str(target.unlabelled_id)):
                continue
            if plain(word) not in _RELATIONS:
                raise HbimError(f"{word!r} is no relation. Use one of: {', '.join(PREDICATES)}, none.")
            matches.append(Match(_find(label, target, terms[1]), _RELATIONS[plain(word)]))
        except HbimError as error:
            raise HbimError(f"{path}, line {line}: {error}") from error
    return {class_id: list(dict.fromkeys(matches)) for class_id, matches in overrides.items()}


def _find(label: str, taxonomy: Taxonomy, ids: Mapping[str, int]) -> TaxonClass:
    """The class that a label or a CURIE names. Others choose their own prefixes, but ours must be the right one."""
    if unquote(label) in ids:
        return taxonomy.find(ids[unquote(label)])
    prefix, colon, name = label.partition(":")
    if not colon or any(each.name == label for each in taxonomy.classes):
        return taxonomy.find(label)
    if prefix in PREFIXES and not any(term.startswith(f"{prefix}:") for term in ids):
        raise HbimError(f"{label} is no class of {taxonomy.name}. Check that the table runs from --from to --to.")
    return taxonomy.find(unquote(name))
