"""`hbim export` on a run's folder: drawings, elevations and the schedule."""

import csv
import re
from dataclasses import replace
from xml.etree import ElementTree

import ezdxf
import ifcopenshell
import numpy as np
import pytest
import shapely
from ifcopenshell.util.element import get_psets
from PIL import Image
from pyproj import CRS

from hbim import pipeline
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.shapes import Placement
from hbim.export.drawings.linework import traces_of
from hbim.export.drawings.request import Request
from hbim.export.drawings.views import views_of
from hbim.export.scene import scene_of
from hbim.export.site_file import read_site, write_site
from hbim.geometry.solids import ring_area_m2
from tests.export.sites import changed, house, scanned, written_run

ORIGIN = np.array([400_000.0, 300_000.0, 50.0])
FRAME = Frame(tuple(ORIGIN), CRS(27700).to_wkt())
AWKWARD = '=1+1 <script>alert("Dør")</script> & 50%%c'
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    site = changed(house(FRAME, 27), "Column 1", name=AWKWARD, attributes={"date": "@1650"})
    [building] = site.buildings
    storey = replace(building.storeys[0], spaces=(replace(building.storeys[0].spaces[0], name=AWKWARD),))
    site = replace(site, name=AWKWARD, notes=(AWKWARD,), buildings=(replace(building, storeys=(storey,)),))
    return written_run(folder, site, *scanned(site, per_m2=1200))


def traced(site, **request):
    view = views_of(scene_of(site), Request(**request))[0]
    return {trace.element.name: trace for trace in traces_of(view)}


def length_m(trace):
    return shapely.union_all(shapely.linestrings(trace.lines_m), grid_size=1e-4).length


def test_a_plan_cuts_the_walls_shows_what_is_below_and_is_square_to_the_house():
    plan = traced(house(FRAME, 27), views=("plan",))
    assert sorted(np.ptp(ring, axis=0)[0] for ring in plan["Wall 1"].rings_m) == pytest.approx(
        [1.1, 1.3, 2.1], abs=1e-3
    )
    assert sum(map(ring_area_m2, plan["Wall 1"].rings_m)) == pytest.approx(0.3 * 4.5)
    assert length_m(plan["Furniture 1"]) == pytest.approx(2 * (1 + 0.6), abs=0.01) and not plan["Furniture 1"].rings_m
    assert "Vault 1" not in plan and plan["Wall 1"].is_assumed and not plan["Column 1"].is_assumed


def test_an_elevation_hides_what_is_behind_the_wall():
    south = traced(house(), views=("south",))
    assert not {"Furniture 1", "Column 1"} & south.keys() and "Ground 1" in south
    outline_m, door_m, window_m = 2 * (6.6 + 3) - 0.9, 2 * 2.1 + 0.9, 2 * (1.2 + 1)
    assert length_m(south["Wall 1"]) == pytest.approx(outline_m + door_m + window_m, rel=0.02)


def test_abutting_walls_leave_no_line_and_a_split_level_gets_its_own_plan():
    site = house()
    west = traced(site, views=("west",))
    uprights_m = [
        line[0, 0] for name in west if "Wall" in name for line in west[name].lines_m if np.ptp(line[:, 1]) > 0.1
    ]
    assert set(np.round(uprights_m, 3)) == {-4.3, 0.3}
    [building] = site.buildings
    [room] = building.storeys[0].spaces
    loft = replace(room, global_id="loft", area_m2=5.0, shape=replace(room.shape, placement=Placement((0, 0, 2.0))))
    split = replace(building, storeys=(replace(building.storeys[0], spaces=(room, loft)),))
    views = views_of(scene_of(replace(site, buildings=(split,))), Request(("plan",)))
    assert [(view.front_m, len(view.rooms)) for view in views] == [(1.7, 1), (3.2, 1)]


def test_a_section_along_a_survey_line_cuts_the_vault():
    line = (400_001.0, 299_990.0, 400_001.0, 300_010.0)
    section = traced(house(FRAME), views=("section",), line=line)
    assert sum(map(ring_area_m2, section["Vault 1"].rings_m)) == pytest.approx(6 * np.sin(np.pi / 12) * 0.99, rel=1e-3)
    assert "Column 1" not in section  # Drawn from south to north, the line looks west.


def test_the_svg_is_to_scale_and_keeps_text_as_text(run, tmp_path):
    sheet = ElementTree.parse(pipeline.export(run, tmp_path / "all.svg", scale=50)).getroot()
    assert sheet.get("width") == sheet.get("viewBox").split()[2] + "mm"
    texts = [text.text for text in sheet.iter(f"{SVG}text")]
    assert AWKWARD in texts and "24.0 m²" in texts and "+50.50 Ground floor" in texts
    assert len([text for text in texts if text.endswith("1:50")]) == 8
    [side] = [p for p in sheet.findall(".//*[@class='cut']")[1] if p[0].text == "Wall 3"]
    corners_mm = np.array(re.findall(r"[\d.]+", side.get("d")), float).reshape(-1, 2)
    assert np.ptp(corners_mm, axis=0) == pytest.approx((6, 80), abs=0.02)


@pytest.mark.parametrize("unit_m", [1.0, 0.3048])
def test_the_dxf_plan_lies_on_the_survey_grid(unit_m, tmp_path):
    write_site(house(Frame(tuple(ORIGIN), None, unit_m, unit_m), 27), tmp_path / "site.json")
    document = ezdxf.readfile(pipeline.export(tmp_path, tmp_path / "plan.dxf", views="plan,section"))
    assert not document.audit().has_errors and document.units == {1.0: 6, 0.3048: 2}[unit_m]
    column = document.modelspace().query("LWPOLYLINE[layer=='COLUMN-CUT']")[0]
    turn = np.radians(27 + 45)
    centre_m = ORIGIN[:2] + np.sqrt(8) * np.array([np.cos(turn), np.sin(turn)])
    assert np.mean(column.get_points("xy"), axis=0) * unit_m == pytest.approx(centre_m, abs=1e-3)
    assert "WALL-ASSUMED-CUT" in document.layers
    titles = {text.dxf.text[:7]: text.dxf.rotation for text in document.modelspace().query("TEXT")}
    assert (titles["Ground "], titles["Section"]) == pytest.approx((27, 0))


def test_the_elevation_shows_the_red_door_at_its_true_size(run, tmp_path):
    def red(view):
        picture = Image.open(pipeline.export(run, tmp_path / "side.png", views=view, scale=50, pixel_m=0.02))
        assert picture.info["dpi"][0] == pytest.approx(25.4 / (20 / 50), abs=0.1)
        pixels = np.asarray(picture, int)
        return np.argwhere(pixels[..., 0] > 2 * pixels[..., 1] + 20)

    assert np.ptp(red("south"), axis=0) * 0.02 == pytest.approx((2.1, 0.9), abs=0.08)
    assert len(red("north")) < 5


def test_the_schedule_has_a_row_for_each_element_and_no_formula(run, tmp_path):
    with pipeline.export(run, tmp_path / "schedule.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    wall, column = rows["Wall 1"], rows["'" + AWKWARD]
    assert len(rows) == 12 and rows["Door 1"]["host"] == "Wall 1" and column["attribute date"] == "'@1650"
    assert (wall["length_m"], wall["assumed"], wall["loa"], wall["z"]) == ("6.6", "thickness_m", "LOA30", "52")
    assert "EF_25_10" in wall["uniclass"] and wall["storey"] == "Ground floor"


def test_the_command_remaps_classes_joins_attributes_and_repeats_itself(cli, run, tmp_path):
    write_site(read_site(run), tmp_path / "site.json")
    (tmp_path / "attributes.csv").write_text("name,material\nWall 1,rubble\n")
    for name in ("a.ifc", "Modèle.IFC"):
        assert (
            cli("export", tmp_path, "-o", tmp_path / name, "--schema", "ifc2x3", "--taxonomy", "rw-mapcd").returncode
            == 0
        )
    assert (tmp_path / "a.ifc").read_bytes() == (tmp_path / "Modèle.IFC").read_bytes()
    model = ifcopenshell.open(tmp_path / "a.ifc")
    assert model.schema == "IFC2X3" and get_psets(model.by_type("IfcColumn")[0])["hbim_Class"]["Class"] == "Pillar"
    assert [material.Name for material in model.by_type("IfcMaterial")] == ["rubble"]


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("model.rvt", {}, r"\.ifc, \.svg"),
        ("plan.svg", {"schema": "IFC4"}, r"--schema applies to \.ifc"),
        ("plan.svg", {"storey": "attic"}, "has: Ground floor"),
        ("plan.svg", {"views": "top"}, "no view called top"),
        ("plan.svg", {"height": 1.2}, "between 50.10 and 54.80"),
        ("plan.dxf", {"line": (0, 0, 1, 0)}, "misses the model"),
        ("plan.dxf", {"line": (0, 0, 1)}, "E1,N1,E2,N2"),
        ("plan.svg", {"scale": 0}, "above 0"),
        ("side.png", {"pixel_m": 1e-5}, "Give --pixel"),
        ("site.json", {}, "also an input"),
        ("attributes.csv", {}, "your own attributes"),
        ("run.json", {}, "its settings"),
    ],
)
def test_a_mistake_gets_one_message_and_no_file(run, name, options, words):
    with pytest.raises(HbimError, match=words):
        pipeline.export(run, run / name, **options)
    assert sorted(path.name for path in run.iterdir()) == ["labelled.laz", "site.json"]
