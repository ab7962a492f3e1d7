"""Which entity, predefined type and type entity stand for a concept in each schema."""

from dataclasses import dataclass
from functools import cache

from hbim.export.ifc.step import declaration, enum, enum_values
from hbim.taxonomy import concept

_PROXY = "IfcBuildingElementProxy"


@dataclass(frozen=True, slots=True)
class Kind:
    """The attributes that say what an occurrence and its type are. `type_entity` is None where the schema has none."""

    entity: str
    attributes: dict[str, object]
    type_entity: str | None
    type_attributes: dict[str, object]


@cache
def kind_of(concept_id: int, class_name: str, schema: str) -> Kind:
    """What a schema cannot name becomes its nearest supertype, or a proxy, with the name in ObjectType."""
    what = concept(concept_id)
    wanted, predefined = what.ifc4x3 if schema == "IFC4X3_ADD2" else (what.ifc_entity, what.predefined_type)
    entity = _nearest(wanted, schema)
    label = class_name if wanted == _PROXY else what.name
    value = predefined if entity == wanted else None
    attributes = _predefined(schema, entity, value)
    if value in (None, "USERDEFINED", "NOTDEFINED") or enum(value) not in attributes.values():
        attributes["ObjectType"] = label
    candidates = (f"{wanted}Type", f"{entity}Type", f"{entity}Style")
    type_entity = next((name for name in candidates if _is_concrete(schema, name)), None)
    if entity == _PROXY:
        type_entity = f"{_PROXY}Type"
    if type_entity is None:
        return Kind(entity, attributes, None, {})
    unknown = dict.fromkeys(
        ("OperationType", "PartitioningType", "ConstructionType", "AssemblyPlace"), enum("NOTDEFINED")
    )
    type_attributes = {"ElementType": label, "ParameterTakesPrecedence": False, "Sizeable": False} | unknown
    return Kind(entity, attributes, type_entity, type_attributes | _predefined(schema, type_entity, predefined))


def _is_concrete(schema: str, entity: str) -> bool:
    declared = declaration(schema, entity)
    return declared is not None and not declared.is_abstract()


def _nearest(entity: str, schema: str) -> str:
    declared = declaration(schema, entity) or declaration("IFC4", entity)
    while declared and not _is_concrete(schema, declared.name()):
        declared = declared.supertype()
    return declared.name() if declared else _PROXY


def _predefined(schema: str, entity: str, value: str | None) -> dict[str, object]:
    """IFC2X3's roofs, stairs and ramps call it ShapeType."""
    for attribute in ("PredefinedType", "ShapeType"):
        if allowed := enum_values(schema, entity, attribute):
            fallback = "USERDEFINED" if value or entity == _PROXY else "NOTDEFINED"
            return {attribute: enum(value if value in allowed else fallback)}
    return {}
