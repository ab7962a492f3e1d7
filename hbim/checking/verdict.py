"""What one check found."""

from collections.abc import Iterable
from dataclasses import dataclass

from hbim.checking.reading import MALFORMED, Entity


class Note(str):
    """A remark that is not a failure."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """`id` is `schema`, `revit-1` to `revit-21`, or `ids-1` and on."""

    id: str
    title: str
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.failures


def verdict(id: str, title: str, findings: Iterable[str]) -> Verdict:
    """Sort findings into failures and notes, each told once."""
    found: dict[str, None] = {}
    try:
        for finding in findings:
            found[finding] = None
    except MALFORMED as error:
        found[f"This cannot be checked to its end until the file follows its schema ({error})."] = None
    notes = tuple(str(finding) for finding in found if isinstance(finding, Note))
    return Verdict(id, title, tuple(finding for finding in found if not isinstance(finding, Note)), notes)


def named(entity: Entity) -> str:
    """Enough to find an entity in a viewer or in the file."""
    name, guid = getattr(entity, "Name", None), getattr(entity, "GlobalId", None)
    return f"{entity.is_a()} {f'{name!r} ' if name else ''}({guid or f'#{entity.id()}'})"
