"""IFC entities as ISO 10303-21 text. Writing lines is many times faster than building IfcOpenShell's objects."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from types import NoneType
from typing import Any, TextIO

from ifcopenshell import ifcopenshell_wrapper

_NOT_PLAIN = re.compile(r"([^ -~\U00010000-\U0010ffff]+)|[\U00010000-\U0010ffff]+")


class Token(str):
    """Text that is already in STEP syntax, such as a reference."""


@cache
def enum(name: str) -> Token:
    return Token(f".{name}.")


def typed(kind: str, value: object) -> Token:
    """A value with its defined type, as a select needs."""
    return Token(f"{kind.upper()}({encode(value)})")


def encode(value: Any) -> str:
    """A value in STEP syntax."""
    return value if type(value) is Token else _ENCODERS.get(type(value), _other)(value)


@lru_cache(4096)  # Most are the names of properties and classes.
def _text(value: str) -> str:
    text = value.replace("\\", "\\\\").replace("'", "''")
    return f"'{text if text.isascii() and text.isprintable() else _NOT_PLAIN.sub(_escaped, text)}'"


@lru_cache(4096)
def _real(value: float) -> str:
    digits = repr(round(value, 10) + 0.0)  # Adding zero drops the sign of -0.0.
    return f"{value:.10f}".rstrip("0") if "e" in digits else digits.rstrip("0")


def _aggregate(values: Iterable[Any]) -> str:
    return f"({','.join(map(encode, values))})"


def _other(value: Any) -> str:
    """One of numpy's."""
    return encode(value.item())


_ENCODERS: dict[type, Callable[[Any], str]] = {
    NoneType: lambda _: "$",
    str: _text,
    bool: lambda value: ".T." if value else ".F.",
    int: str,
    float: _real,
    tuple: _aggregate,
    list: _aggregate,
}


def _escaped(match: re.Match[str]) -> str:
    width, codec = (2, "utf-16-be") if match[1] else (4, "utf-32-be")
    return f"\\X{width}\\{match[0].encode(codec, 'replace').hex().upper()}\\X0\\"


@cache
def declaration(schema: str, entity: str) -> Any:
    """The schema's definition of an entity, or None where it has none."""
    try:
        return ifcopenshell_wrapper.schema_by_name(schema).declaration_by_name(entity)
    except RuntimeError:
        return None


@cache
def enum_values(schema: str, entity: str, attribute: str) -> tuple[str, ...]:
    """What an enumerated attribute may hold; empty where the entity lacks it."""
    for found in declaration(schema, entity).all_attributes():
        if found.name() == attribute:
            return tuple(found.type_of_attribute().declared_type().enumeration_items())
    return ()


@cache
def _template(schema: str, entity: str, given: tuple[str, ...]) -> str:
    """An entity's record, to be formatted with the values of the `given` attributes."""
    declared = declaration(schema, entity)
    slots = [
        f"{{{given.index(attribute.name())}}}" if attribute.name() in given else "*" if derived else "$"
        for attribute, derived in zip(declared.all_attributes(), declared.derived())
    ]
    return f"{entity.upper()}({','.join(slots)})"


class StepFile:
    """Numbered entities, written to `file` as they come."""

    def __init__(self, file: TextIO, schema: str, view: str, name: str, time: str, application: str) -> None:
        self.schema = schema
        self.count = 0
        self._write = file.write
        self._shared: dict[str, Token] = {}
        self._write(
            "ISO-10303-21;\nHEADER;\n"
            f"FILE_DESCRIPTION({encode([f'ViewDefinition [{view}]'])},'2;1');\n"
            f"FILE_NAME{encode([name, time, [''], [''], application, application, ''])};\n"
            f"FILE_SCHEMA({encode([schema])});\n"
            "ENDSEC;\nDATA;\n"
        )

    def add(self, entity: str, **attributes: object) -> Token:
        """Write an entity and return its reference. Attributes that this schema lacks are left out."""
        return self.append(self._record(entity, attributes))

    def share(self, entity: str, **attributes: object) -> Token:
        """As `add`, but an equal entity is written only once."""
        return self.append_once(self._record(entity, attributes))

    def append(self, record: str) -> Token:
        """As `add`, for a record that the caller has formatted, which is quicker for the commonest."""
        self.count += 1
        reference = f"#{self.count}"
        self._write(f"{reference}={record};\n")
        return Token(reference)

    def append_once(self, record: str) -> Token:
        if record not in self._shared:
            self._shared[record] = self.append(record)
        return self._shared[record]

    def add_block(self, lines: str, count: int) -> None:
        """Append `count` entities that the caller has formatted, numbered from `self.count + 1`."""
        self._write(lines)
        self.count += count

    def finish(self) -> None:
        self._write("ENDSEC;\nEND-ISO-10303-21;\n")

    def _record(self, entity: str, attributes: dict[str, object]) -> str:
        return _template(self.schema, entity, tuple(attributes)).format(*map(encode, attributes.values()))
