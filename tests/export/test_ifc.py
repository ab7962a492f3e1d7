"""The IFC as IfcOpenShell and web-ifc read it, against the house's known sizes."""

from dataclasses import replace

import ifcopenshell.geom
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ifcopenshell.util.classification import get_references
from ifcopenshell.util.element import get_container, get_material, get_psets, get_type
from ifcopenshell.util.unit import calculate_unit_scale
from pyproj import CRS, Transformer

from benchmarks.exports import has_web_ifc, read_differently, web_ifc_elements
from hbim import pipeline
from hbim.checking.facets import least_gap_m
from hbim.checking.parts import read_parts
from hbim.checking.position import map_conversion
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.ids import global_id
from hbim.core.shapes import Extrusion, Mesh, Placement
from hbim.core.site import Dimension
from hbim.export.crs import describe_crs
from hbim.export.ifc import to_ifc, write_ifc
from hbim.geometry.solids import joined, mesh_of, volume_m3
from hbim.taxonomy import concepts, load_taxonomy
from hbim.taxonomy.sites import map_site
from tests.export.sites import changed, house, rectangle

SCHEMAS = ("IFC4", "IFC2X3", "IFC4X3")
US_FOOT = 1200 / 3937
BRITISH = Frame((400_000.0, 300_000.0, 50.0), CRS("EPSG:27700+5701").to_wkt())
FEET = Frame((300_000.0, 60_000.0, 20.0), CRS("EPSG:2263").to_wkt(), US_FOOT, US_FOOT)


def opened(site, schema="IFC4", **options):
    return ifcopenshell.file.from_string(to_ifc(site, schema, **options))


def meshes(model):
    """As IfcOpenShell builds them."""
    settings = ifcopenshell.geom.settings()
    settings.set("use-world-coords", True)
    return {
        shape.name: Mesh(np.reshape(shape.geometry.verts, (-1, 3)), np.reshape(shape.geometry.faces, (-1, 3)))
        for shape in ifcopenshell.geom.iterate(settings, model)
    }


def called(model, name):
    return next(product for product in model.by_type("IfcProduct") if product.Name == name)


@pytest.mark.parametrize("schema", SCHEMAS)
def test_every_concept_passes_every_check(schema, tmp_path):
    site = house(FEET, 27)
    sizes = {"risers": 12, "riser_m": 0.17, "going_m": 0.28, "length_m": 2.0, "slope_deg": 30.0, "volume_m3": 0.5}
    model = replace(site.elements[-2], dimensions={key: Dimension(value) for key, value in sizes.items()})
    others = [
        replace(
            model,
            global_id=global_id("sample", each.key),
            concept_id=each.id,
            class_id=each.id,
            component=f"{each.name} A" if each.id % 2 else None,
            placement=Placement(),
            attributes={"material": "oak", "date": 1650, "listed": True, "notes": "long " * 80, "blank": " "},
        )
        for each in concepts().values()
        if each.shape != "none"
    ]
    write_ifc(replace(site, elements=(*site.elements, *others)), tmp_path / "all.ifc", schema)
    result = pipeline.check(tmp_path / "all.ifc")
    assert [(rule.id, rule.failures[:3]) for rule in result.rules if not rule.passed] == []
    assert len(result.rules) > 22


@pytest.mark.parametrize("schema", SCHEMAS)
def test_volumes_with_openings_cut_flush_and_no_slivers(schema):
    found = meshes(opened(house(BRITISH, 27), schema))
    assert volume_m3(found["Wall 1"]) == pytest.approx(0.3 * (6.6 * 3 - 0.9 * 2.1 - 1.2 * 1.0))
    assert volume_m3(found["Wall 2"]) == pytest.approx(0.3 * (6.6 * 3 - 1.2 * 1.0))
    assert volume_m3(found["Floor 1"]) == pytest.approx(0.2 * (6.6 * 4.6 - 1))
    assert volume_m3(found["Column 1"]) == pytest.approx(np.pi * 0.04 * 3, rel=0.02)
    assert volume_m3(found["Furniture 1"]) == pytest.approx(0.48, rel=1e-4)
    assert min(least_gap_m(found[wall].vertices_m) for wall in ("Wall 1", "Wall 2")) > 0.29


@pytest.mark.parametrize(
    "frame",
    [
        BRITISH,
        FEET,
        Frame((500_000.0, 5_600_000.0, 300.0)),
        Frame((10.0, 20.0, 1.0), None, 0.001, 0.001),
        Frame((10.0, 20.0, 1.0), None, 0.25, 0.25),
    ],
)
def test_the_map_conversion_leads_back_to_the_survey(frame):
    site = house(frame)
    model = opened(site)
    [conversion] = model.by_type("IfcMapConversion")
    local_m = meshes(model)["Furniture 1"].vertices_m
    offsets = conversion.Eastings, conversion.Northings, conversion.OrthogonalHeight
    survey = local_m.min(axis=0) / calculate_unit_scale(model) * conversion.Scale + offsets
    corner_m = np.add(frame.origin_m, (3, 1, 0.5))
    assert survey * frame.plan_unit_m == pytest.approx(corner_m, abs=1e-4)
    assert max(abs(c) for point in model.by_type("IfcCartesianPoint") for c in point[0]) * frame.plan_unit_m < 10
    older = opened(site, "IFC2X3")
    assert map_conversion(older).to_survey_m(meshes(older)["Furniture 1"].vertices_m).min(0) == pytest.approx(
        corner_m, abs=1e-4
    )


def test_the_crs_and_the_place_on_the_globe_are_named():
    model = opened(house(BRITISH))
    [crs], [site] = model.by_type("IfcProjectedCRS"), model.by_type("IfcSite")
    assert (crs.Name, crs.VerticalDatum) == ("EPSG:27700", "EPSG:5701")
    truth = Transformer.from_crs(27700, 4326).transform(400_000, 300_000)
    stated = [np.dot(angle, (1, 1 / 60, 1 / 3600, 1 / 3600e6)) for angle in (site.RefLatitude, site.RefLongitude)]
    assert stated == pytest.approx(truth, abs=0.002)
    assert opened(house()).by_type("IfcProjectedCRS")[0].Name == "Local grid"


@pytest.mark.parametrize(
    ("crs", "origin_m", "code", "degrees"),
    [
        ("EPSG:27572", (600_000.0, 2_200_000.0, 0.0), "EPSG:27572", (2.337, 46.8)),  # In grads from Paris.
        ("+proj=tmerc +lon_0=9.5 +ellps=bessel +towgs84=1,2,3", (0.0, 0.0, 0.0), "unknown", (9.5, 0)),
        ('LOCAL_CS["Dig grid",UNIT["metre",1]]', (0.0, 0.0, 0.0), "Dig grid", None),
    ],
)
def test_unusual_systems_are_named_and_placed(crs, origin_m, code, degrees):
    names = describe_crs(Frame(origin_m, CRS(crs).to_wkt()))
    assert names.code == code and names.origin_degrees == pytest.approx(degrees, abs=0.001)


@given(st.integers(0, 2**32 - 1), st.booleans())
def test_any_turned_and_clipped_extrusion_lies_where_its_mesh_does(seed, shared):
    rng = np.random.default_rng(seed)

    def placement():
        axes = np.linalg.qr(rng.normal(size=(3, 3)))[0]
        return Placement(tuple(rng.uniform(-20, 20, 3)), tuple(axes[0]), tuple(axes[1]))

    shape = Extrusion(placement(), np.array([[0, 0], [2, 0], [2, 1], [1, 1.5], [0, 1.0]]), rng.uniform(0.5, 3))
    middle_m = mesh_of([shape]).vertices_m.mean(axis=0)
    shape = replace(shape, clips=(replace(placement(), origin_m=tuple(middle_m)),) * int(rng.integers(2)))
    site = house()
    element = replace(site.elements[-2], shapes=(shape,), placement=placement(), component="A" if shared else None)
    found, truth = meshes(opened(replace(site, elements=(element,))))[element.name], mesh_of([shape])
    assert volume_m3(found) == pytest.approx(volume_m3(truth), rel=1e-4)
    for end in (np.min, np.max):
        assert end(found.vertices_m, axis=0) == pytest.approx(end(truth.vertices_m, axis=0), abs=1e-4)


def test_a_vault_has_a_form_other_than_tessellation():
    def kinds(model):
        shapes = {name: called(model, name).Representation.Representations for name in ("Wall 1", "Vault 1")}
        return [shape.RepresentationType for listed in shapes.values() for shape in listed]

    assert kinds(opened(house())) == ["Curve2D", "SweptSolid", "Tessellation"]
    faceted = opened(house(), brep=True)
    assert kinds(faceted) == kinds(opened(house(), "IFC2X3")) == ["Curve2D", "SweptSolid", "Brep"]
    half_ring_m2 = 6 * np.sin(np.pi / 12) * (2.3 * 1.3 - 2 * 1)
    assert volume_m3(meshes(faceted)["Vault 1"]) == pytest.approx(6 * half_ring_m2, rel=1e-4)


@pytest.mark.parametrize("schema", SCHEMAS[:2])
def test_our_reading_of_a_faceted_wall_with_openings_agrees_with_ifcopenshell_s(schema):
    site = house(FEET, 27)
    model = opened(changed(site, "Wall 1", shapes=(mesh_of(site.elements[0].shapes),)), schema)
    theirs = meshes(model)
    assert volume_m3(theirs["Wall 1"]) == pytest.approx(0.3 * (6.6 * 3 - 0.9 * 2.1 - 1.2 * 1.0), rel=1e-4)
    for part in read_parts(model):
        assert volume_m3(part.mesh) == pytest.approx(volume_m3(theirs[part.entity.Name]), rel=1e-4)
        assert part.mesh.vertices_m.min(0) == pytest.approx(theirs[part.entity.Name].vertices_m.min(0), abs=1e-4)


def test_separate_shells_become_separate_breps():
    boxes = joined([mesh_of([Extrusion(Placement(), rectangle(x, 0, x + 1, 1), 1.0)]) for x in (0, 2)])
    model = opened(changed(house(), "Furniture 1", shapes=(boxes,)), "IFC2X3")
    assert len(called(model, "Furniture 1").Representation.Representations[0].Items) == 2


@pytest.mark.parametrize("schema", SCHEMAS)
def test_structure_openings_and_shared_types(schema):
    model = opened(house(), schema)
    one, two, wall = (called(model, name) for name in ("Window 1", "Window 2", "Wall 1"))
    assert get_type(one) == get_type(two) and get_type(one).Name == "Window 1200 x 1000"
    assert len({window.Representation.Representations[0].Items[0].MappingSource for window in (one, two)}) == 1
    assert meshes(model)["Window 2"].vertices_m.min(axis=0) == pytest.approx((5.1, 4.125, 1.5))
    assert one.FillsVoids[0].RelatingOpeningElement.VoidsElements[0].RelatingBuildingElement == wall
    assert (one.OverallWidth, one.OverallHeight) == (1.2, 1.0)
    assert get_container(wall).Name == "Ground floor" and get_container(called(model, "Ground 1")).is_a("IfcSite")
    room = called(model, "Room 1")
    assert wall in [boundary.RelatedBuildingElement for boundary in room.BoundedBy]
    assert [values["NetFloorArea"] for values in get_psets(room, qtos_only=True).values()] == [24]


def test_the_survey_record_is_in_the_file_s_units():
    model = opened(changed(house(FEET), "Wall 1", attributes={"material": "rubble"}))
    wall = called(model, "Wall 1")
    sets = get_psets(wall)
    record = sets["hbim_Survey"]
    assert record["DeviationP95"] == pytest.approx(0.008 / US_FOOT, abs=1e-5)
    assert record["Lean"] == pytest.approx(np.radians(0.25), abs=1e-6)
    assert (record["LOA"], record["Coverage"], record["MeanColour"]) == ("LOA30", 0.5, "#c8b496")
    assert (record["Measured"], record["Assumed"]) == ("Length, Height", "Thickness")
    assert sets["Qto_WallBaseQuantities"]["Width"] == pytest.approx(0.3 / US_FOOT, abs=1e-5)
    assert sets["Pset_WallCommon"]["IsExternal"] is True and get_material(wall).Name == "rubble"
    [style] = wall.Representation.Representations[1].Items[0].StyledByItem[0].Styles
    assert tuple(style.Styles[0].SurfaceColour)[1:] == pytest.approx(np.array([200, 180, 150]) / 255, abs=1e-3)


def test_classes_are_referred_to_in_uniclass_and_the_user_s_taxonomy():
    def references(taxonomy):
        model = opened(map_site(house(), load_taxonomy(taxonomy)))
        return {(r.ReferencedSource.Name, r.Identification, r.Name) for r in get_references(called(model, "Door 1"))}

    assert ("Uniclass 2015", "EF_25_30_25", "Doors") in references("rw-mapcd")
    assert [name for source, _, name in references("rw-mapcd") if source == "rw-mapcd"] == ["Door"]
    assert {source for source, _, _ in references("uniclass")} == {"Uniclass 2015"}


def test_identifiers_outlive_a_second_export_and_a_relabelled_wall():
    def identifiers(site):
        return {root.GlobalId for root in opened(site).by_type("IfcRoot")}

    assert to_ifc(house(BRITISH, 27)) == to_ifc(house(BRITISH, 27))
    site = house()
    without = replace(site, elements=tuple(element for element in site.elements if element.name != "Wall 3"))
    relabelled = changed(site, "Wall 3", global_id=global_id("railing"), concept_id=10, class_id=10)
    assert identifiers(without) <= identifiers(site) & identifiers(relabelled)


@given(st.text(min_size=1, max_size=40).filter(lambda text: text.strip() and "\0" not in text))
def test_any_text_survives(text):
    site = house()
    element = replace(site.elements[2], name=text, attributes={"notes": text})
    model = opened(replace(site, elements=(element,)))
    [wall] = model.by_type("IfcWall")
    assert (wall.Description or wall.Name) == get_psets(wall)["hbim_Attributes"]["notes"] == text


def test_non_ascii_names_take_two_byte_escapes(tmp_path):
    write_ifc(changed(house(), "Door 1", name="Dør 𠀋: north"), tmp_path / "Modèle.ifc")
    assert rb"'D\X2\00F8\X0\r \X4\0002000B\X0\_ north'" in (tmp_path / "Modèle.ifc").read_bytes()


def test_an_unknown_schema_is_named():
    with pytest.raises(HbimError, match=r"IFC5.*IFC4, IFC2X3, IFC4X3"):
        to_ifc(house(), "IFC5")


@pytest.mark.skipif(not has_web_ifc(), reason="needs npm's web-ifc on NODE_PATH")
@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize("frame", [BRITISH, FEET])
def test_web_ifc_reads_the_same_elements(schema, frame, tmp_path):
    site = changed(house(frame, 27), "Door 1", name="Dør 1")
    write_ifc(site, tmp_path / "house.ifc", schema)
    names = {guid: element["name"] for guid, element in web_ifc_elements(tmp_path / "house.ifc").items()}
    assert names == {element.global_id: element.name for element in site.elements}
    assert read_differently(tmp_path / "house.ifc") == []
