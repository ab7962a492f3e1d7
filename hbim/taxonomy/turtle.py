"""hbim's namespaces, and RDF as Turtle text: it is several times faster to write than as objects, and reads better."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from hbim.core.errors import HbimError
from hbim.core.files import require_file, staged_file
from hbim.taxonomy.loading import HUB, built_in_names, is_built_in
from hbim.taxonomy.tree import TaxonClass, Taxonomy

if TYPE_CHECKING:
    from pyoxigraph import RdfFormat, Store

PREFIXES = {
    "hbim": "urn:hbim:ontology#",
    "id": "urn:hbim:id:",
    "user": "urn:hbim:attribute#",
    "pset": "urn:hbim:ifc-property#",
    **{name: f"urn:hbim:taxonomy:{name}#" for name in built_in_names() if name != HUB},
    "aat": "http://vocab.getty.edu/aat/",
    "beo": "https://pi.pauwel.be/voc/buildingelement#",
    "bot": "https://w3id.org/bot#",
    "crm": "http://www.cidoc-crm.org/cidoc-crm/",
    "geo": "http://www.opengis.net/ont/geosparql#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
RDF_SUFFIXES = {".ttl": "ttl", ".jsonld": "jsonld", ".nt": "nt", ".rdf": "rdf", ".owl": "rdf"}
_LETTERS = r"A-Za-z0-9_\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0386-\u1fff\u3001-\ud7ff"
_NOT_IN_NAME = re.compile(rf"[^{_LETTERS}.-]|^[.-]|\.\Z")
_quoted = json.JSONEncoder(ensure_ascii=False).encode  # Every escape of JSON is also one of Turtle.

Pairs = Iterable[tuple[str, str | None]]


def literal(value: str | float | None, language: str = "") -> str | None:
    """A value as a literal; None for nothing or for empty text. Fractions are decimals, to a tenth of a millimetre."""
    if isinstance(value, str):
        return f"{_quoted(value)}{'@' * bool(language)}{language}" if value else None
    if value is None or value - value != 0:  # NaN and infinity are no measurements.
        return None
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int) else re.sub(r"(?<=\d)0+$", "", f"{value:.4f}")


def local_name(text: str) -> str:
    """Text as the part of a name that follows its prefix. Distinct texts stay distinct."""
    return _NOT_IN_NAME.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode(errors="replace")), text)


def statements(subject: str, pairs: Pairs) -> str:
    """What is said of one subject. A pair with no object is left out."""
    said = " ;\n    ".join(f"{predicate} {value}" for predicate, value in pairs if value)
    return f"{subject} {said} .\n\n" if said else ""


def listed(terms: Iterable[str | None]) -> str:
    """Several objects of one predicate, each once."""
    return ", ".join(term for term in dict.fromkeys(terms) if term)


def concept_term(key: str) -> str:
    """`retaining_wall` as `hbim:RetainingWall`."""
    return f"hbim:{key.title().replace('_', '')}"


def prefix_of(taxonomy: Taxonomy) -> str:
    """A built-in taxonomy's prefix is its name, and a user's is `my`, whatever its file is called."""
    if is_built_in(taxonomy):
        return "hbim" if taxonomy.name == HUB else taxonomy.name
    return "my"


def scheme_iri(taxonomy: Taxonomy) -> str:
    """The IRI of the taxonomy itself."""
    return f"urn:hbim:{'user-' * (prefix_of(taxonomy) == 'my')}taxonomy:{quote(taxonomy.name, safe='')}"


def prefixes_with(taxonomy: Taxonomy) -> dict[str, str]:
    """The prefixes that a file about this taxonomy needs."""
    return PREFIXES | ({"my": f"{scheme_iri(taxonomy)}#"} if prefix_of(taxonomy) == "my" else {})


def class_terms(taxonomy: Taxonomy) -> Mapping[int, str]:
    """Each class's prefixed name, by id: `uniclass:EF_25`, `rw-mapcd:Stone_Lion`, `hbim:Wall`, `my:rib_vault`."""
    prefix = prefix_of(taxonomy)

    def term(each: TaxonClass) -> str:
        if taxonomy.scheme == "uniclass" and each.code:
            return f"uniclass:{local_name(each.code)}"
        name = local_name(each.name.replace(" ", "_"))
        # A class that hbim adds to Uniclass must not pass for one of its codes.
        return concept_term(name) if prefix in ("hbim", "uniclass") else f"{prefix}:{name}"

    terms = {each.id: term(each) for each in taxonomy.classes}
    counts = Counter(terms.values())
    return {i: name if counts[name] == 1 else f"{name}%23{i}" for i, name in terms.items()}


def document(prefixes: Mapping[str, str], parts: Iterable[str]) -> str:
    """A whole Turtle file."""
    return "".join([*(f"@prefix {name}: <{iri}> .\n" for name, iri in prefixes.items()), "\n", *parts])


def rdf_format(path: Path) -> RdfFormat:
    """The syntax that a file's suffix names."""
    from pyoxigraph import RdfFormat

    found = RdfFormat.from_extension(RDF_SUFFIXES.get(path.suffix.casefold(), ""))
    if found is None:
        raise HbimError(f"{path} is not named as an RDF file. Use one of {', '.join(RDF_SUFFIXES)}.")
    return found


def write_rdf(turtle: str, path: Path) -> None:
    """Write a Turtle document in the syntax of the path's suffix."""
    data = turtle.encode(errors="replace")  # A file name that is not valid Unicode may be among the literals.
    if path.suffix.casefold() != ".ttl":
        from pyoxigraph import RdfFormat, parse, serialize

        parser = parse(data, RdfFormat.TURTLE)
        quads = list(parser)
        data = serialize(quads, format=rdf_format(path), prefixes=parser.prefixes) or b""
    with staged_file(path) as staged:
        staged.write_bytes(data)


def read_rdf(path: Path, what: str) -> Store:
    """Load a file, and nothing that it refers to: this parser follows no import and fetches no JSON-LD context."""
    from pyoxigraph import RdfFormat, Store

    require_file(path, what)
    store = Store()
    try:
        data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        # Ontology editors save Turtle under .owl as readily as RDF/XML.
        is_turtle = path.suffix.casefold() == ".owl" and not re.match(rb"\s*<[?!\w]+[:\w]*\s", data)
        store.bulk_load(data, RdfFormat.TURTLE if is_turtle else rdf_format(path), base_iri=path.resolve().as_uri())
    except SyntaxError as error:
        if "context" in error.msg and "remote" in error.msg.casefold():
            raise HbimError(
                f"The {what} {path} names a remote JSON-LD context, and hbim fetches nothing. Put the context in it."
            ) from error
        raise HbimError(f"The {what} {path} is not valid RDF: {error.msg}. Correct it, or export it again.") from error
    except OSError as error:
        raise HbimError(f"Cannot read the {what} {path}: {error}.") from error
    return store
