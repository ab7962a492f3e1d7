"""Each rule fails on a file that is broken in its way, and the house passes them all."""

import json
import zipfile

import ifcopenshell
import numpy as np
import pytest
from ifcopenshell import guid
from ifcopenshell.api.pset import add_pset, edit_pset

from hbim import pipeline
from hbim.checking.parts import read_parts
from hbim.checking.position import map_conversion
from hbim.checking.revit import Subject, check_revit_rules
from hbim.checking.validity import OUR_IDS, check_ids, read_ids
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.export.ifc import to_ifc
from tests.export.sites import house

SITE = house(Frame((400_000.0, 300_000.0, 50.0)))
TEXT = to_ifc(SITE)


def one(model, entity, name=None):
    return next(each for each in model.by_type(entity) if name in (None, getattr(each, "Name", None)))


def body(model, name):
    return one(model, "IfcProduct", name).Representation.Representations[-1]


def moved(model, x, y, z):
    return model.createIfcAxis2Placement3D(model.createIfcCartesianPoint((float(x), float(y), float(z))))


def setting(find, attribute, value):
    """A change of one attribute. `value` may be a function of the model and the old value."""

    def change(model):
        entity = one(model, *find) if isinstance(find, tuple) else find(model)
        setattr(entity, attribute, value(model, getattr(entity, attribute)) if callable(value) else value)

    return change


def placing(entity, *position):
    return setting(lambda m: one(m, entity).ObjectPlacement, "RelativePlacement", lambda m, _: moved(m, *position))


def vault(model):
    return body(model, "Vault 1").Items[0]


def first_vertex(place):
    return setting(lambda m: vault(m).Coordinates, "CoordList", lambda m, old: (place(m, old), *old[1:]))


def flattened(model, points):
    """The first vertex, moved onto the far edge of one of its triangles."""
    b, c = (points[k - 1] for k in next(face for face in vault(model).CoordIndex if 1 in face) if k != 1)
    return tuple((u + v) / 2 for u, v in zip(b, c))


def mesh_host(model):
    vault(model).CoordIndex, vault(model).Closed = vault(model).CoordIndex[1:], False
    one(model, "IfcRelVoidsElement").RelatingBuildingElement = one(model, "IfcSlab", "Vault 1")


def tapered(model):
    [solid] = body(model, "Wall 3").Items
    top = model.createIfcRectangleProfileDef("AREA", None, solid.SweptArea.Position, 3.0, 0.1)
    body(model, "Wall 3").Items = [model.createIfcExtrudedAreaSolidTapered(*solid, top)]


def eleven_classes(model):
    for code in range(11):
        reference = model.createIfcClassificationReference(None, str(code), "x", one(model, "IfcClassification"))
        model.createIfcRelAssociatesClassification(guid.new(), None, None, None, [one(model, "IfcWall")], reference)


def twin_sets(model):
    properties = add_pset(model, one(model, "IfcWall"), "Twin")
    edit_pset(model, properties, "hbim_Survey", {"A": "b"})


def face_colours(model):
    colours = model.createIfcColourRgbList([(0.0, 0.0, 0.0), (1.0, 1.0, 1.0)])
    model.createIfcIndexedColourMap(vault(model), None, colours, [1, 2])


BREAKS = [
    (2, "2 projects", lambda m: m.createIfcProject(guid.new())),
    (3, "Wall 1", lambda m: m.remove(one(m, "IfcRelContainedInSpatialStructure"))),
    (4, "Elevation is 2", setting(("IfcBuildingStorey",), "Elevation", 2.0)),
    (4, "ElevationOfRefHeight", setting(("IfcBuilding",), "ElevationOfRefHeight", 50.0)),
    (5, "PLANEANGLEUNIT", setting(("IfcUnitAssignment",), "Units", lambda m, old: old[:-1])),
    (
        6,
        "moved",
        setting(("IfcGeometricRepresentationContext",), "WorldCoordinateSystem", lambda m, _: moved(m, 5, 0, 0)),
    ),
    (6, "ContextOfItems", setting(lambda m: body(m, "Wall 3"), "ContextOfItems", None)),
    (7, "Column 1", placing("IfcColumn", 400_000, 0, 0)),
    (
        7,
        "Vault 1",
        setting(lambda m: vault(m).Coordinates, "CoordList", lambda m, old: [(x + 1e4, y, z) for x, y, z in old]),
    ),
    (8, "Scale is 0.9996", setting(("IfcMapConversion",), "Scale", 0.9996)),
    (
        8,
        "map unit",
        setting(("IfcProjectedCRS",), "MapUnit", lambda m, _: m.createIfcSIUnit(None, "LENGTHUNIT", "MILLI", "METRE")),
    ),
    (8, "differ", lambda m: m.createIfcMapConversion(*tuple(one(m, "IfcMapConversion"))[:2], 1.0, 2.0, 3.0)),
    (9, "100.000 m", placing("IfcSite", 100, 0, 0)),
    (9, "2 sites", lambda m: m.createIfcSite(guid.new())),
    (9, "Column 1", setting(lambda m: one(m, "IfcColumn").ObjectPlacement, "PlacementRelTo", None)),
    (10, "no Body", setting(("IfcColumn",), "Representation", None)),
    (10, "no geometry", setting(("IfcCircleProfileDef",), "Radius", 0.0)),
    (
        11,
        "IfcSphere",
        setting(lambda m: body(m, "Column 1"), "Items", lambda m, _: [m.createIfcSphere(moved(m, 0, 0, 0), 1.0)]),
    ),
    (11, "Tapered", tapered),
    (12, "open along 3", setting(vault, "CoordIndex", lambda m, old: old[1:])),
    (12, "not manifold", setting(vault, "CoordIndex", lambda m, old: (*old, old[0]))),
    (12, "wound", setting(vault, "CoordIndex", lambda m, old: (old[0][::-1], *old[1:]))),
    (12, "inside out", setting(vault, "CoordIndex", lambda m, old: [face[::-1] for face in old])),
    (12, "does not have", setting(vault, "CoordIndex", lambda m, old: ((0, 1, 2), *old[1:]))),
    (13, "1.00 mm apart", first_vertex(lambda m, old: (old[1][0] + 0.001, *old[1][1:]))),
    (13, "mm high", first_vertex(flattened)),
    (13, "1.50 mm apart", setting(lambda m: body(m, "Column 1").Items[0], "Depth", 0.0015)),
    (14, "is not a solid", mesh_host),
    (14, "voids no element", lambda m: m.remove(one(m, "IfcRelVoidsElement"))),
    (14, "no IfcRelFillsElement", lambda m: m.remove(one(m, "IfcRelFillsElement"))),
    (
        15,
        "Wall 1",
        lambda m: m.createIfcRelAggregates(
            guid.new(), None, None, None, one(m, "IfcWall", "Wall 1"), [one(m, "IfcColumn")]
        ),
    ),
    (16, "more than once", setting(("IfcColumn",), "GlobalId", lambda m, _: one(m, "IfcWall").GlobalId)),
    (16, "no valid GlobalId", setting(("IfcColumn",), "GlobalId", "column")),
    (17, "no code", setting(("IfcClassificationReference",), "Identification", None)),
    (
        17,
        "directly",
        setting(
            ("IfcClassificationReference",), "ReferencedSource", lambda m, _: m.by_type("IfcClassificationReference")[1]
        ),
    ),
    (17, "classification references", eleven_classes),
    (18, "is empty", setting(("IfcPropertySingleValue", "LOA"), "NominalValue", None)),
    (18, "LOA more than once", setting(("IfcPropertySingleValue", "Assumed"), "Name", "LOA")),
    (18, "ListValue", setting(("IfcPropertySet",), "HasProperties", lambda m, _: [m.createIfcPropertyListValue("L")])),
    (18, "more than one set", twin_sets),
    (19, "more than one style", lambda m: m.createIfcStyledItem(vault(m), [one(m, "IfcSurfaceStyle")])),
    (
        19,
        "texture",
        setting(("IfcSurfaceStyle",), "Styles", lambda m, old: (*old, m.createIfcSurfaceStyleWithTextures())),
    ),
    (19, "each face", face_colours),
    (20, "holds : [", setting(("IfcColumn",), "Name", "Pier: [north")),
    (
        21,
        "Floor 1",
        lambda m: [setattr(e, "PredefinedType", "NOTDEFINED") for e in m.by_type("IfcSlab") + m.by_type("IfcSlabType")],
    ),
]


def failures(model, previous=None):
    return {rule.id: " ".join(rule.failures) for rule in check_revit_rules(Subject(model, previous)) if not rule.passed}


def test_the_unbroken_house_passes_and_every_rule_has_a_break():
    assert failures(ifcopenshell.file.from_string(TEXT)) == {}
    assert {number for number, _, _ in BREAKS} == set(range(2, 22))


@pytest.mark.parametrize(("number", "words", "damage"), BREAKS, ids=[f"{n} {words}" for n, words, _ in BREAKS])
def test_a_broken_file_fails_its_rule(number, words, damage):
    model = ifcopenshell.file.from_string(TEXT)
    damage(model)
    assert words in failures(model)[f"revit-{number}"]


def test_the_ids_that_an_earlier_file_had_are_counted():
    model, earlier = (ifcopenshell.file.from_string(TEXT) for _ in range(2))
    model.remove(model.by_type("IfcColumn")[0])
    [rule] = (each for each in check_revit_rules(Subject(model, Subject(earlier))) if each.id == "revit-16")
    count = len(earlier.by_type("IfcElement")) - len(earlier.by_type("IfcOpeningElement"))
    assert rule.passed
    assert f"are lost: 1 of {count}: IfcColumn" in rule.notes[0]


def test_a_schema_that_revit_does_not_know_fails_rule_1():
    model = ifcopenshell.file.from_string(TEXT)
    model.header.file_schema.schema_identifiers = ("IFC4X3_TC1",)
    assert "IFC4X3_TC1" in failures(model)["revit-1"]


def test_nothing_but_json_is_printed_for_a_tapered_solid(cli, tmp_path):
    model = ifcopenshell.file.from_string(TEXT)
    tapered(model)
    model.write(tmp_path / "tapered.ifc")
    assert json.loads(cli("check", tmp_path / "tapered.ifc", "--json", "--quick").stdout)["passed"] is False


def test_a_tapered_solid_with_one_round_profile_at_both_ends_is_built():
    model = ifcopenshell.file.from_string(TEXT)
    [solid] = body(model, "Column 1").Items
    body(model, "Column 1").Items = [model.createIfcExtrudedAreaSolidTapered(*solid, solid.SweptArea)]
    [part] = read_parts(model, model.by_type("IfcColumn"))
    assert np.ptp(part.mesh.vertices_m, axis=0) == pytest.approx((0.4, 0.4, 3), abs=0.01)


def test_a_zipped_file_is_checked(tmp_path):
    with zipfile.ZipFile(tmp_path / "Süd.ifcZIP", "w") as archive:
        archive.writestr("model.ifc", TEXT)
    assert pipeline.check(tmp_path / "Süd.ifcZIP", express_rules=False).passed


def test_an_open_brep_fails_in_ifc2x3():
    model = ifcopenshell.file.from_string(to_ifc(SITE, "IFC2X3"))
    vault(model).Outer.CfsFaces = vault(model).Outer.CfsFaces[1:]
    assert list(failures(model)) == ["revit-12"]


def test_a_changed_global_id_fails_against_the_earlier_export():
    before, after = (ifcopenshell.file.from_string(TEXT) for _ in range(2))
    assert failures(after, Subject(before)) == {}
    one(after, "IfcColumn").GlobalId = guid.new()
    assert one(before, "IfcColumn").GlobalId in failures(after, Subject(before))["revit-16"]


@pytest.mark.parametrize(
    ("number", "damage"),
    [
        (1, setting(("IfcPropertySingleValue", "Labels"), "Name", "Other")),
        (2, setting(("IfcBuildingStorey",), "Elevation", None)),
        (3, setting(("IfcQuantityArea", "NetFloorArea"), "Name", "Other")),
        (4, setting(("IfcColumn",), "Name", None)),
        (5, setting(("IfcPropertySingleValue", "LOA"), "NominalValue", lambda m, _: m.createIfcLabel("good"))),
        (6, setting(("IfcPropertySingleValue", "DeviationP95"), "Name", "Other")),
        (7, setting(("IfcClassification", "Uniclass 2015"), "Name", "Other")),
    ],
)
def test_each_specification_of_our_ids_can_fail(number, damage):
    model = ifcopenshell.file.from_string(TEXT)
    damage(model)
    assert [rule.id for rule in check_ids(model, read_ids(OUR_IDS)) if not rule.passed] == [f"ids-{number}"]


def test_express_rules_are_checked_and_a_failure_sets_the_exit_status(cli, tmp_path):
    model = ifcopenshell.file.from_string(to_ifc(SITE, "IFC2X3"))
    body(model, "Column 1").RepresentationType = "Brep"
    model.write(tmp_path / "broken.ifc")
    done = cli("check", tmp_path / "broken.ifc", "--json")
    [failed] = [rule for rule in json.loads(done.stdout)["rules"] if not rule["passed"]]
    assert done.returncode == 1 and failed["id"] == "schema" and "IfcShapeRepresentation" in failed["failures"][0]
    done = cli("check", tmp_path / "broken.ifc", "--quick")
    assert done.returncode == 0 and "passes checks derived from Autodesk's importer" in done.stdout


def test_a_missing_attribute_fails_the_schema_without_stopping_the_rules(tmp_path):
    model = ifcopenshell.file.from_string(TEXT)
    one(model, "IfcRelAssociatesClassification").RelatingClassification = None
    one(model, "IfcLocalPlacement").RelativePlacement = None
    one(model, "IfcUnitAssignment").Units = None
    model.write(tmp_path / "broken.ifc")
    result = pipeline.check(tmp_path / "broken.ifc", express_rules=False)
    assert "RelatingClassification" in " ".join(result.rules[0].failures) and len(result.rules) > 22


def test_our_ids_is_the_default_only_for_our_files_and_the_user_s_replaces_it(tmp_path):
    def specifications(**options):
        rules = pipeline.check(tmp_path / "theirs.ifc", express_rules=False, **options).rules
        return [rule.passed for rule in rules if rule.id.startswith("ids")]

    (tmp_path / "theirs.ifc").write_text(TEXT.replace("'hbim 0", "'CAD 0"))
    (tmp_path / "client.ids").write_text(OUR_IDS.read_text().replace("NetFloorArea", "GrossFloorArea"))
    assert specifications() == []
    assert specifications(ids="hbim") == [True] * 7
    assert specifications(ids=tmp_path / "client.ids").count(False) == 1
    (tmp_path / "client.ids").write_text("<ids/>")
    with pytest.raises(HbimError, match="not a valid IDS"):
        specifications(ids=tmp_path / "client.ids")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "does not exist"),
        ("", "empty"),
        ("x,y,z\n", "not an IFC file"),
        (TEXT[: len(TEXT) // 2], "truncated"),
        (TEXT.replace("(('IFC4'))", "(('IFC9'))"), "IFC9"),
    ],
    ids=range(5),
)
def test_an_unreadable_file_gets_one_message(text, words, tmp_path):
    if text is not None:
        (tmp_path / "model.ifc").write_text(text)
    with pytest.raises(HbimError, match=words):
        pipeline.check(tmp_path / "model.ifc")


@pytest.mark.parametrize(
    ("scale", "map_unit", "east"), [(0.001, True, 4e5), (None, True, 4e5), (0.001, False, 4e5), (1.0, False, 4e8)]
)
def test_a_millimetre_model_on_a_metre_map_is_read_however_it_says_so(scale, map_unit, east):
    model = ifcopenshell.file.from_string(to_ifc(house(Frame((0.0, 0.0, 0.0), None, 0.001, 0.001))))
    conversion = one(model, "IfcMapConversion")
    conversion.TargetCRS.MapUnit = model.createIfcSIUnit(None, "LENGTHUNIT", None, "METRE") if map_unit else None
    conversion.Scale, conversion.Eastings, conversion.XAxisAbscissa, conversion.XAxisOrdinate = scale, east, 0.0, 1.0
    assert map_conversion(model).to_survey_m([2.0, 0.0, 1.0]) == pytest.approx((400_000, 2, 1))
