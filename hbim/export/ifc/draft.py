"""An IFC file being written: its entities, its length unit and the relationships that wait for the end."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import TextIO

from hbim import __version__
from hbim.checking.limits import REFUSED_IN_NAMES
from hbim.core.ids import global_id
from hbim.core.site import Site
from hbim.export.ifc.step import StepFile, Token, encode, enum

LABEL_LENGTH = 255
_REPLACEMENTS = dict.fromkeys(map(ord, REFUSED_IN_NAMES), "_")
# The attributes that hold each relationship's one end and its many.
_ENDS = {
    "IfcRelAggregates": ("RelatingObject", "RelatedObjects"),
    "IfcRelAssociatesClassification": ("RelatingClassification", "RelatedObjects"),
    "IfcRelAssociatesMaterial": ("RelatingMaterial", "RelatedObjects"),
    "IfcRelContainedInSpatialStructure": ("RelatingStructure", "RelatedElements"),
    "IfcRelDefinesByType": ("RelatingType", "RelatedObjects"),
    "IfcRelReferencedInSpatialStructure": ("RelatingStructure", "RelatedElements"),
}


@lru_cache(4096)
def revit_name(name: str) -> str:
    """A name that Revit keeps as it is."""
    return name.translate(_REPLACEMENTS)[:LABEL_LENGTH]


class Draft(StepFile):
    """Lengths are given in metres and written in the survey's plan unit, so the map conversion needs no scale."""

    def __init__(self, site: Site, file: TextIO, schema: str, view: str) -> None:
        self.unit_m = site.frame.plan_unit_m
        self.is_ifc2x3 = schema == "IFC2X3"
        # The run's time, not the export's: two exports of one site are the same file.
        created = datetime.fromisoformat(site.provenance.created or "1970-01-01")
        created = created.replace(tzinfo=created.tzinfo or UTC)
        time = created.isoformat(timespec="seconds")
        super().__init__(file, schema, view, site.name[:LABEL_LENGTH], time, f"hbim {__version__}")
        self._site_id = site.global_id
        self._coordinate = lru_cache(4096)(lambda value_m: encode(self.length(value_m)))
        self._related: dict[tuple[str, Token, str], list[Token]] = defaultdict(list)
        maker = self.add("IfcOrganization", Name="hbim")
        user = self.add("IfcPerson", FamilyName="Not stated", Identification="unknown", Id="unknown")
        self._history = self.add(
            "IfcOwnerHistory",
            OwningUser=self.add("IfcPersonAndOrganization", ThePerson=user, TheOrganization=maker),
            OwningApplication=self.add(
                "IfcApplication",
                ApplicationDeveloper=maker,
                Version=__version__,
                ApplicationFullName="hbim",
                ApplicationIdentifier="hbim",
            ),
            ChangeAction=enum("NOCHANGE"),
            CreationDate=int(created.timestamp()),
        )

    def root(self, entity: str, guid: str, name: str | None = None, **attributes: object) -> Token:
        """Write an entity that has a GlobalId. A name that Revit would alter stays whole in the description."""
        if name is not None:
            attributes["Name"] = revit_name(name)
            if attributes["Name"] != name:
                attributes["Description"] = name
        return self.add(entity, GlobalId=guid, OwnerHistory=self._history, **attributes)

    def point(self, position_m: Iterable[float]) -> Token:
        return self.append_once(f"IFCCARTESIANPOINT(({','.join(map(self._coordinate, position_m))}))")

    def direction(self, axis: Iterable[float]) -> Token:
        return self.append_once(f"IFCDIRECTION({encode([float(value) for value in axis])})")

    def length(self, length_m: float) -> float:
        return round(float(length_m) / self.unit_m, 7)

    def relate(self, relationship: str, one: Token, key: str, member: Token) -> None:
        """Add a member to the relationship of `one`. `key` names `one` in a way that outlives the file."""
        self._related[relationship, one, key].append(member)

    def write_relationships(self) -> None:
        for (relationship, one, key), members in self._related.items():
            guid = global_id(self._site_id, relationship, key)
            self.root(relationship, guid, None, **dict(zip(_ENDS[relationship], (one, members))))
