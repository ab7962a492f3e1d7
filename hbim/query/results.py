"""A query's answer, and its forms as text."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, serialize

from hbim.core.errors import HbimError
from hbim.taxonomy.tables import aligned_text, table_text
from hbim.taxonomy.turtle import PREFIXES

FORMATS = ("table", "csv", "json", "turtle")
Term = Any  # One of pyoxigraph's, or None where a variable is unbound.
_XSD = PREFIXES["xsd"]


@dataclass(frozen=True, slots=True)
class Result:
    """The rows of a SELECT, the triples of a CONSTRUCT or DESCRIBE, or the `boolean` of an ASK."""

    prefixes: Mapping[str, str]
    variables: tuple[str, ...] = ()
    rows: Sequence[tuple[Term, ...]] = ()
    boolean: bool | None = None
    is_graph: bool = False

    def records(self) -> list[dict[str, Any]]:
        """Each row by variable, with numbers and truth values as Python's own and IRIs as text."""
        return [dict(zip(self.variables, map(_python_value, row))) for row in self.rows]

    def global_ids(self) -> set[str]:
        """Whatever in the answer may identify an element: an `id:` IRI, or a literal of a GlobalId's length."""
        return {word for row in self.words() for word in row if len(word) == 22}

    def words(self) -> list[list[str]]:
        """Each row's literals and IRIs as text, with an `id:` IRI as the GlobalId that it holds."""
        return [[_word(term) for term in row if isinstance(term, NamedNode | Literal)] for row in self.rows]

    def cells(self, row: tuple[Term, ...]) -> list[str]:
        """A row as a table shows it."""
        return [self._short(term) for term in row]

    def as_text(self, form: str = "table") -> str:
        """`json` is the W3C results format, and `csv` is safe to open in a spreadsheet."""
        if form not in FORMATS or (form == "turtle" and not self.is_graph):
            raise HbimError(f"Cannot write this answer as {form}. Use table, csv, json or, for CONSTRUCT, turtle.")
        if form == "json":
            return json.dumps(self._json(), ensure_ascii=False) + "\n"
        if self.boolean is not None:
            return f"{str(self.boolean).lower()}\n"
        if form == "turtle":
            triples = (Triple(*row) for row in self.rows)
            return (serialize(triples, format=RdfFormat.TURTLE, prefixes=dict(self.prefixes)) or b"").decode()
        if form == "csv":
            return table_text([self.variables, *(map(_text, row) for row in self.rows)])
        return aligned_text([self.variables, *map(self.cells, self.rows)])

    def _short(self, term: Term) -> str:
        if isinstance(term, NamedNode):
            prefix = next((name for name, iri in self.prefixes.items() if term.value.startswith(iri)), None)
            return str(term) if prefix is None else f"{prefix}:{term.value.removeprefix(self.prefixes[prefix])}"
        return str(round(value, 4)) if isinstance(value := _python_value(term), float) else _text(term)

    def _json(self) -> dict[str, Any]:
        if self.boolean is not None:
            return {"head": {}, "boolean": self.boolean}
        bindings = [
            {name: _json_term(term) for name, term in zip(self.variables, row) if term is not None} for row in self.rows
        ]
        return {"head": {"vars": list(self.variables)}, "results": {"bindings": bindings}}


def _text(term: Term) -> str:
    return "" if term is None else term.value if isinstance(term, NamedNode | Literal) else str(term)


def _word(term: Term) -> str:
    return term.value if isinstance(term, Literal) else unquote(term.value.removeprefix(PREFIXES["id"]))


def _python_value(term: Term) -> Any:
    kind = term.datatype.value.removeprefix(_XSD) if isinstance(term, Literal) else ""
    convert: Any = {"integer": int, "decimal": float, "double": float, "float": float, "boolean": "true".__eq__}
    try:
        return None if term is None else convert.get(kind, str)(_text(term))
    except ValueError:  # RDF allows a literal that is not of its stated type.
        return _text(term)


def _json_term(term: Term) -> dict[str, Any]:
    if isinstance(term, Triple):
        return {
            "type": "triple",
            "value": {k: _json_term(getattr(term, k)) for k in ("subject", "predicate", "object")},
        }
    if not isinstance(term, Literal):
        return {"type": "bnode" if isinstance(term, BlankNode) else "uri", "value": term.value}
    detail = {"xml:lang": term.language} if term.language else {"datatype": term.datatype.value}
    return {"type": "literal", "value": term.value} | ({} if term.datatype.value == f"{_XSD}string" else detail)
