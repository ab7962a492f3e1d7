import json
import subprocess
import sys

import ezdxf
import ifcopenshell
import laspy
import numpy as np
import pyshacl
import pytest
import rdflib
import shapely
import tifffile
from ifcopenshell.util.element import get_psets
from pyproj import Transformer

from hbim import pipeline
from hbim.core.errors import HbimError
from hbim.export.site_file import read_site
from hbim.query.catalogue import named_queries
from hbim.taxonomy.ontology import DATA
from tests.settlement import village


def features(path):
    found = json.loads(path.read_text(encoding="utf-8"))["features"]
    return [(shapely.geometry.shape(each["geometry"]), each["properties"]) for each in found]


def test_geojson_lies_on_the_survey_or_on_the_globe(settled, tmp_path):
    path = settled.folder / "buildings.geojson"
    assert json.loads(path.read_text(encoding="utf-8"))["crs"]["properties"]["name"] == "urn:ogc:def:crs:EPSG::32648"
    centre = np.add(village.PLACE_M[:2], (23.5, -5.5))
    tower, facts = next(each for each in features(path) if each[1]["type"] == "watchtower")
    assert tower.centroid.coords[0] == pytest.approx(centre, abs=0.15, rel=0)
    assert (facts["scenic_spot"], facts["history"]) == ("碉楼", 'Built <b>"early"</b>')
    on_globe = features(pipeline.export(settled.folder, tmp_path / "buildings.geojson", wgs84=True))
    tower = next(shape for shape, facts in on_globe if facts["type"] == "watchtower")
    degrees = Transformer.from_crs(32648, 4326, always_xy=True).transform(*centre)
    assert tower.centroid.coords[0] == pytest.approx(degrees, abs=2e-6, rel=0)
    paved = shapely.union_all([shape for shape, _ in features(settled.folder / "paths.geojson")])
    truth = shapely.transform(village.PAVING, lambda xy_m: xy_m + village.PLACE_M[:2])
    assert paved.symmetric_difference(truth).area < 0.1 * truth.area
    with pytest.raises(HbimError, match="--layer"):
        pipeline.export(settled.folder, tmp_path / "all.geojson")


def test_the_ifc_passes_and_holds_the_attributes(settled, cli):
    model = ifcopenshell.open(settled.folder / "model.ifc")
    found = [get_psets(each)["hbim_Building"] for each in model.by_type("IfcBuilding")]
    assert sorted(each["Type"] for each in found) == sorted(kind for _, kind, *_ in village.HOUSES.values())
    assert max(found, key=lambda each: each["Height"])["ScenicSpot"] == "碉楼"
    paths = [get_psets(each).get("hbim_Path") for each in model.by_type("IfcGeographicElement")]
    assert [each["Section"] for each in paths if each].count("enclosed") == 1
    done = cli("check", settled.folder / "model.ifc", "--quick")
    assert done.returncode == 0, done.stdout


def test_the_graph_conforms_and_answers(settled):
    graph = rdflib.Graph().parse(settled.folder / "graph.ttl")
    conforms, _, text = pyshacl.validate(graph, shacl_graph=str(DATA / "ontology/shapes.ttl"))
    assert conforms, text
    declared = set(rdflib.Graph().parse(DATA / "ontology/vocabulary.ttl").subjects())
    assert {each for each in graph.predicates() if each.startswith("urn:hbim:ontology#")} <= declared
    names = [name for name, asks in named_queries().items() if asks.startswith("A settlement's")]
    rows = {name: pipeline.query(settled.folder, name).records() for name in names}
    assert all(rows.values())
    assert (len(rows["buildings"]), len(rows["enclosed-by-watchtower"])) == (len(village.HOUSES), 1)
    assert {("Market", "square"), ("碉楼", "watchtower")} <= {
        (row["spot"], row["type"]) for row in rows["scenic-spots"]
    }


def test_a_query_cuts_out_whole_buildings(settled, tmp_path):
    for name in ("tower.ifc", "tower.laz"):
        pipeline.query(settled.folder, 'SELECT ?b { ?b hbim:type "watchtower" }', output=tmp_path / name)
    kept = ifcopenshell.open(tmp_path / "tower.ifc").by_type("IfcElement")
    assert sorted(each.is_a() for each in kept) == ["IfcRoof", "IfcWall"]
    assert np.ptp(laspy.read(tmp_path / "tower.laz").xyz, axis=0) == pytest.approx((5, 5, 20), abs=0.2)


def test_the_report_has_a_map_and_keeps_text_as_text(settled):
    page = (settled.folder / "report.html").read_text(encoding="utf-8")
    assert all(f">{each.name}</text>" in page for each in (*settled.site.buildings, *settled.site.settlement.sections))
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_cityjson_loads_with_closed_solids_of_the_right_volume(settled, tmp_path):
    path = pipeline.export(settled.folder, tmp_path / "v.city.json")
    # Importing cjio changes how the json module writes numbers, so it gets a process of its own.
    command = [sys.executable, "-c", "from cjio.cjio import cli; cli()", path, "info"]
    told = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "EPSG = 32648" in told
    assert f"Building ({len(village.HOUSES)})" in told
    city = json.loads(path.read_text(encoding="utf-8"))
    objects, vertices_m = city["CityObjects"].values(), np.array(city["vertices"]) * 0.001
    assert {"Building", "Road", "TransportSquare", "TINRelief", "PlantCover"} <= {each["type"] for each in objects}
    crossing = next(each for each in objects if each.get("attributes", {}).get("type") == "street_crossing")
    a, b, c = vertices_m[np.array(crossing["geometry"][0]["boundaries"][0])[:, 0].T]
    assert (np.cross(a, b) * c).sum() / 6 == pytest.approx(7 * 12 * 7.7 - 7 * 3 * 3.2, rel=0.06)


def test_the_terrain_files_hold_the_true_ground_also_under_houses(settled, tmp_path):
    with tifffile.TiffFile(pipeline.export(settled.folder, tmp_path / "terrain.tif")) as tiff:
        heights, about = tiff.asarray(), tiff.geotiff_metadata
    assert about["ProjectedCSTypeGeoKey"] == 32648
    for xy_m in ((23.25, -5.25), (47.25, -0.25), (66.25, 15.25)):
        column, row = (village.PLACE_M[:2] + xy_m - about["ModelTiepoint"][3:5]) / about["ModelPixelScale"][:2]
        assert heights[int(-row), int(column)] == pytest.approx(1500 + village.ground_m(np.array([xy_m]))[0], abs=0.1)
    lines = features(pipeline.export(settled.folder, tmp_path / "contours.geojson", interval_m=0.5))
    xyz = shapely.get_coordinates([line for line, facts in lines if facts["elevation"] == 1501]) - village.PLACE_M[:2]
    assert xyz[xyz[:, 1] < 8, 0] == pytest.approx(40 + 1 / 0.12, abs=0.7)
    drawing = ezdxf.readfile(pipeline.export(settled.folder, tmp_path / "contours.dxf", interval_m=0.5))
    assert sorted(each.dxf.elevation for each in drawing.modelspace()) == [facts["elevation"] for _, facts in lines]


def test_the_site_file_gives_the_same_model(settled, tmp_path):
    assert read_site(settled.folder).settlement.spots == settled.site.settlement.spots
    again = pipeline.export(settled.folder, tmp_path / "model.ifc")
    assert again.read_bytes() == (settled.folder / "model.ifc").read_bytes()


def test_routes_go_round_steps_and_slopes(settled, cli, tmp_path):
    start, end = (",".join(map(str, village.PLACE_M[:2] + xy_m)) for xy_m in ((20, 0), (30, 18)))
    assert pipeline.route(settled.folder, start, end).length_m == pytest.approx(10 + 18, abs=1.5)
    around = pipeline.route(settled.folder, start, end, step_free=True)
    assert around.length_m == pytest.approx(42 + 22 + 32 + 4, abs=5)
    assert around.climb_m > 1.6
    with pytest.raises(HbimError, match="has steps or is too steep"):
        pipeline.route(settled.folder, start, end, step_free=True, max_slope_percent=6)
    with pytest.raises(HbimError, match="nearest names are Market"):
        pipeline.route(settled.folder, start, "Markt")
    done = cli("route", settled.folder, "碉楼", "market", "-o", tmp_path / "walk.geojson")
    assert "square" in done.stdout, done.stderr
    assert features(tmp_path / "walk.geojson")[0][0].length == pytest.approx(39, abs=3)
