"""IFC entities as ISO 10303-21 text. Writing lines is many times faster than building IfcOpenShell's objects."""

import re
from functools import cache
from numbers import Integral
from typing import Any

from ifcopenshell import ifcopenshell_wrapper

_NOT_PLAIN = re.compile(r"([^ -~\U00010000-\U0010ffff]+)|[\U00010000-\U0010ffff]+")


class Token(str):
    """Text that is already in STEP syntax, such as a reference."""


def enum(name: str) -> Token:
    return Token(f".{name}.")


def typed(kind: str, value: object) -> Token:
    """A value with its defined type, as a select needs."""
    return Token(f"{kind.upper()}({encode(value)})")


def encode(value: Any) -> str:
    if isinstance(value, Token):
        return value
    if value is None:
        return "$"
    if isinstance(value, str):
        return "'" + _NOT_PLAIN.sub(_escaped, value.replace("\\", "\\\\").replace("'", "''")) + "'"
    if isinstance(value, tuple | list):
        return "(" + ",".join(map(encode, value)) + ")"
    if isinstance(value, bool):
        return ".T." if value else ".F."
    if isinstance(value, Integral):
        return str(value)
    digits = repr(round(float(value), 10) + 0.0)  # Adding zero drops the sign of -0.0.
    return f"{value:.10f}".rstrip("0") if "e" in digits else digits.rstrip("0")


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
def _blanks(schema: str, entity: str) -> tuple[tuple[str, str], ...]:
    """Each attribute in order, with what stands for it when it is not given."""
    declared = declaration(schema, entity)
    return tuple(
        (attribute.name(), "*" if derived else "$")
        for attribute, derived in zip(declared.all_attributes(), declared.derived())
    )


class StepFile:
    """A growing list of numbered entities."""

    def __init__(self, schema: str) -> None:
        self.schema = schema
        self.count = 0
        self._lines: list[str] = []
        self._shared: dict[str, Token] = {}

    def add(self, entity: str, **attributes: object) -> Token:
        """Write an entity and return its reference. Attributes that this schema lacks are left out."""
        return self._append(self._record(entity, attributes))

    def share(self, entity: str, **attributes: object) -> Token:
        """As `add`, but an equal entity is written only once."""
        record = self._record(entity, attributes)
        if record not in self._shared:
            self._shared[record] = self._append(record)
        return self._shared[record]

    def add_block(self, lines: str, count: int) -> None:
        """Append `count` entities that the caller has formatted, numbered from `self.count + 1`."""
        self._lines.append(lines)
        self.count += count

    def lines(self, view: str, name: str, time: str, application: str) -> list[str]:
        header = (
            f"FILE_DESCRIPTION({encode([f'ViewDefinition [{view}]'])},'2;1');\n"
            f"FILE_NAME{encode([name, time, [''], [''], application, application, ''])};\n"
            f"FILE_SCHEMA({encode([self.schema])});\n"
        )
        return [f"ISO-10303-21;\nHEADER;\n{header}ENDSEC;\nDATA;\n", *self._lines, "ENDSEC;\nEND-ISO-10303-21;\n"]

    def _record(self, entity: str, attributes: dict[str, object]) -> str:
        values = [encode(attributes[n]) if n in attributes else blank for n, blank in _blanks(self.schema, entity)]
        return f"{entity.upper()}({','.join(values)})"

    def _append(self, record: str) -> Token:
        self.add_block(f"#{self.count + 1}={record};\n", 1)
        return Token(f"#{self.count}")
