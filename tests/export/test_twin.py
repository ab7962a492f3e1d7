"""The GLB, the tileset and the page, as other programs read them."""

import json
import struct
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyproj import CRS

from benchmarks.browsers import CHROMIUM, browser_page, cesium_page, npm_package, validator_faults
from benchmarks.twin import apart_m, utm_degrees
from hbim import pipeline
from hbim.clouds import ReadOptions, read_scan, scan_from_arrays, write_scan
from hbim.core.cloud import Cloud, Frame
from hbim.core.errors import HbimError
from hbim.core.site import Provenance
from hbim.export import points as run_points
from hbim.export.site_file import read_site, write_site
from hbim.export.twin import skins
from hbim.export.twin.globe import place_at, place_in
from tests.export.sites import changed, house, scanned, written_run

ORIGIN = (700_000.0, 5_100_000.0, 300.0)  # Where grid north is 1.9 degrees off true.
FRAME = Frame(ORIGIN, CRS(32632).to_wkt())
SCRIPT = "</script><script>alert('Dør')</script>"
RED, BLUE = (200, 30, 30), (30, 30, 200)
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")


def needs(package):
    return pytest.mark.skipif(not npm_package(package), reason=f"npm's {package} is not on NODE_PATH")


def stripes(xyz_m):
    """Red and blue by turns, every metre along x and up z, from a quarter of a metre."""
    return np.array([RED, BLUE], np.uint8)[np.floor(xyz_m[:, ::2] - 0.25).sum(axis=1).astype(int) % 2]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    site = changed(house(FRAME), "Vault 1", name=SCRIPT, attributes={"date": 1650, "état/1": SCRIPT, "état 1": "b"})
    site = replace(changed(site, "Wall 1", attributes={"date": "c. 1700"}), name=SCRIPT)
    cloud, owner = scanned(site)
    xyz_m = np.vstack([cloud.xyz_m, (9, 9, 9), (90_000, 0, 0)])  # One point that is unmodelled, and one stray.
    return written_run(tmp_path_factory.mktemp("run"), site, Cloud(xyz_m, FRAME, stripes(xyz_m)), np.r_[owner, -1, -1])


@pytest.fixture(scope="module")
def grey_run(tmp_path_factory):
    site = house()
    site = replace(site, elements=tuple(replace(e, survey=replace(e.survey, colour=None)) for e in site.elements))
    cloud, owner = scanned(site, 20)
    return written_run(tmp_path_factory.mktemp("grey"), site, replace(cloud, colour=None), owner)


@pytest.fixture(scope="module")
def tileset(run, tmp_path_factory):
    return pipeline.export(run, tmp_path_factory.mktemp("twin") / "tileset.json", geoid=48)


def earth_centred(longitude, latitude, height_m):
    squashed, (lam, phi) = (2 - 1 / 298.257223563) / 298.257223563, np.radians([longitude, latitude])
    radius_m = 6378137 / np.sqrt(1 - squashed * np.sin(phi) ** 2)
    out_m = (radius_m + height_m) * np.cos(phi)
    return np.array([out_m * np.cos(lam), out_m * np.sin(lam), (radius_m * (1 - squashed) + height_m) * np.sin(phi)])


def features(path):
    """A tile's positions, and each property at each vertex, read as the specifications say."""
    data = path.read_bytes()
    [length] = struct.unpack_from("<I", data, 12)
    gltf, binary = json.loads(data[20 : 20 + length]), data[28 + length :]
    views = [binary[view["byteOffset"] :][: view["byteLength"]] for view in gltf["bufferViews"]]
    attributes = gltf["meshes"][0]["primitives"][0]["attributes"]
    xyz, ids = (
        np.frombuffer(views[gltf["accessors"][attributes[name]]["bufferView"]], "<f4")
        for name in ("POSITION", "_FEATURE_ID_0")
    )
    columns = {}
    for name, column in gltf["extensions"]["EXT_structural_metadata"]["propertyTables"][0]["properties"].items():
        values = views[column["values"]]
        if "stringOffsets" in column:
            cuts = np.frombuffer(views[column["stringOffsets"]], "<u4")
            values = np.array([values[a:b].decode() for a, b in pairwise(cuts)])
        columns[name] = (np.frombuffer(values, "<f8") if isinstance(values, bytes) else values)[ids.astype(int)]
    return xyz.reshape(-1, 3), columns


@pytest.mark.parametrize("weight", [1_000_000, 40_000])
def test_the_glb_has_each_element_upright_by_global_id_in_the_scans_colours(run, tmp_path, monkeypatch, weight):
    monkeypatch.setattr(skins, "_SKIN_WEIGHT", weight)
    scene, site = trimesh.load(pipeline.export(run, tmp_path / "model.glb"), process=False), read_site(run)
    assert set(scene.graph.nodes_geometry) == {element.global_id for element in site.elements}
    for element in site.elements:
        matrix, name = scene.graph[element.global_id]
        mesh = scene.geometry[name]
        assert name == element.name and matrix[:3, :3] @ (0, 0, 1) == pytest.approx((0, 1, 0))
        xyz_m, face = trimesh.sample.sample_surface(mesh, 2000, seed=0)
        weights = trimesh.triangles.points_to_barycentric(mesh.triangles[face], xyz_m)
        uv = (weights[..., None] * mesh.visual.uv[mesh.faces[face]]).sum(axis=1)
        colours = trimesh.visual.uv_to_color(uv, mesh.visual.material.baseColorTexture)[:, :3]
        along, up = (np.abs((xyz_m[:, ::2] - 0.25) % 1 - 0.5) < 0.35).T  # Clear of the stripes' edges.
        is_clear = along & (up | (np.abs(mesh.face_normals[face, 2]) > 0.999))
        assert (np.abs(colours.astype(int) - stripes(xyz_m))[is_clear].max(axis=1) < 40).mean() > 0.97, element.name
    assert scene.geometry["Wall 1"].volume == pytest.approx(0.3 * (6.6 * 3 - 0.9 * 2.1 - 1.2), rel=1e-4)


def test_without_its_points_the_glb_has_mean_colours_and_says_so(run, tmp_path, caplog):
    write_site(read_site(run), tmp_path / "site.json")
    wall = trimesh.load(pipeline.export(tmp_path, tmp_path / "model.glb")).geometry["Wall 1"]
    assert wall.visual.material.baseColorFactor[:3] == pytest.approx((147, 116, 78), abs=1)  # 200, 180, 150 as light.
    assert "one colour" in caplog.text
    with pytest.raises(HbimError, match=r"labelled\.laz does not exist"):
        pipeline.export(tmp_path, tmp_path / "twin" / "tileset.json")
    assert not (tmp_path / "twin").exists()


def test_the_tiles_hold_every_point_but_the_stray_with_its_class_and_element(run, tileset):
    site, scan, tiles = read_site(run), read_scan([run / "labelled.laz"]), [json.loads(tileset.read_bytes())["root"]]
    found = []
    for tile in tiles:
        tiles += tile.get("children", [])
        if "points" in (uri := tile.get("content", {}).get("uri", "")):
            xyz_m, columns = features(tileset.parent / uri)
            box = np.array(tile["boundingVolume"]["box"])
            assert (np.abs(xyz_m - box[:3]) <= box[3::4]).all() and set(columns["confidence"]) == {0.8}
            found += zip(*np.rint(xyz_m.astype(float) * 1e4).T, columns["global_id"], columns["class_id"])
    names = np.array(["", *(element.global_id for element in site.elements)])[scan.field("element_id")]
    expected = list(zip(*np.rint((scan.xyz() - ORIGIN) * 1e4).T, names, scan.field("class_id")))
    assert len(tiles) > 5 and sorted(found) == sorted(expected[:-1])


def test_the_elements_carry_their_attributes_in_another_taxonomy_too(run, tileset, tmp_path):
    columns = features(tileset.parent / "tileset-tiles/model-0.glb")[1]
    vault = {key: values[columns["name"] == SCRIPT][0] for key, values in columns.items()}
    assert (vault["attribute_date"], vault["loa"], vault["p95_m"], vault["class"]) == ("1650", "LOA30", 0.008, "vault")
    assert {SCRIPT, "b"} == {value for key, value in vault.items() if "tat_1" in key}
    (folder := tmp_path / "a b#tileset-tiles").mkdir()
    for name in ("points-999.glb", "notes.txt"):
        (folder / name).touch()
    mapped = pipeline.export(run, tmp_path / "a b#tileset.json", taxonomy="rw-mapcd")
    assert all("Pillar" in features(folder / name)[1]["class"] for name in ("model-0.glb", "points-0.glb"))
    assert "a%20b%23tileset-tiles/model-0.glb" in mapped.read_text()
    assert (folder / "notes.txt").exists() and not (folder / "points-999.glb").exists()


@given(st.integers(1, 60), st.floats(250e3, 750e3), st.floats(1e5, 8e6), st.floats(-50, 4000))
def test_the_transform_agrees_with_kruger_a_hundred_metres_out(zone, east_m, north_m, height_m):
    matrix = place_in(Frame((east_m, north_m, height_m), CRS(32600 + zone).to_wkt()), None, -20.0).matrix
    for x, y, z in ((0, 0, 0), (100, 0, 10), (0, -100, -5)):
        expected = earth_centred(*utm_degrees(east_m + x, north_m + y, zone), height_m + z - 20)
        assert (matrix @ (x, y, z, 1))[:3] == pytest.approx(expected, abs=0.003)


def test_the_datum_is_shifted_and_heights_are_called_approximate(caplog):
    # The Ordnance Survey's worked example, Caister water tower. Without the shift it would be 130 m away.
    place = place_in(Frame((651_409.903, 313_177.270, 0.0)), "EPSG:27700", None)
    expected = earth_centred(1 + 42 / 60 + 57.79 / 3600, 52 + 39 / 60 + 28.72 / 3600, 0)
    assert np.linalg.norm(place.matrix[:3, 3] - expected) < 5
    assert "approximate" in caplog.text and place.heights.startswith("Approximate")


def test_feet_are_feet_whether_the_run_knew_it_or_not():
    foot_m, survey = 1200 / 3937, np.array([990_000.0, 200_000.0, 100.0])
    known = place_in(Frame(tuple(survey * foot_m), CRS(2263).to_wkt(), foot_m, foot_m), None, 0.0).matrix
    unknown = place_in(Frame(tuple(survey)), "EPSG:2263", 0.0).matrix
    assert known @ (foot_m, foot_m, foot_m, 1) == pytest.approx(unknown @ (1, 1, 1, 1), abs=1e-4)
    assert np.linalg.norm(known[:3, :3], axis=0) == pytest.approx(1, abs=1e-4)


def test_a_geoid_grid_lifts_the_model_like_its_number(tmp_path):
    grid = tmp_path / "my geoid.gtx"
    grid.write_bytes(struct.pack(">4d2i4f", 45, 11, 2, 2, 2, 2, 48, 48, 48, 48))
    assert place_in(FRAME, None, grid).matrix == pytest.approx(place_in(FRAME, None, 48.0).matrix, abs=1e-6)
    with pytest.raises(HbimError, match="does not cover"):
        place_in(replace(FRAME, origin_m=(500_000.0, 4e6, 0.0)), None, grid)


def test_a_local_grid_stands_where_it_is_put():
    matrix = place_at((0, 90, 7, 90), np.array([(0, 0, 1), (4, 2, 9)])).matrix
    # On the equator at 90 east, up is y and east is -x.
    assert matrix @ (2, 1, 1, 1) == pytest.approx((0, 6378137 + 7, 0, 1), abs=1e-6)
    assert pytest.approx(np.array([(0, 0, -1), (-1, 0, 0), (0, 1, 0)]), abs=1e-12) == matrix[:3, :3].T


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "no coordinate reference system.*--crs"),
        ({"crs": "EPSG:4326"}, "not a survey's map projection"),
        ({"crs": "Narnia"}, "unknown"),
        ({"crs": "EPSG:27700", "geoid": 480.0}, "nowhere"),
        ({"crs": "EPSG:27700", "geoid": "absent.tif"}, "does not exist"),
        ({"at": (116.4, 39.9)}, "LATITUDE,LONGITUDE"),
        ({"at": (1, 2), "crs": "EPSG:27700"}, "Choose one"),
    ],
)
def test_a_mistake_gets_one_message_and_no_file(grey_run, tmp_path, options, words):
    with pytest.raises(HbimError, match=words):
        pipeline.export(grey_run, tmp_path / "twin" / "tileset.json", **options)
    assert not list(tmp_path.iterdir())


def test_the_command_takes_a_place_and_refuses_another_runs_or_cut_points(cli, grey_run, tmp_path):
    done = cli("export", grey_run, "-o", tmp_path / "tileset.json", "--at", "-33.9, 18.4")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "tileset.json").read_bytes())["root"]["transform"][14] < -3e6
    site, points = read_site(grey_run), (grey_run / "labelled.laz").read_bytes()
    write_site(replace(site, elements=site.elements[:4]), tmp_path / "site.json")
    for data, words in ((points, "another run"), (points[:-5000], "damaged or truncated")):
        (tmp_path / "labelled.laz").write_bytes(data)
        with pytest.raises(HbimError, match=words):
            pipeline.export(tmp_path, tmp_path / "tileset.json", at=(0, 0))


@pytest.mark.parametrize(("crs", "stated"), [(None, {"units": "ft", "up": "y"}), ("EPSG:4326", {})])
def test_points_come_in_chunks_where_the_run_had_them(crs, stated, tmp_path, monkeypatch):
    monkeypatch.setattr(run_points, "_CHUNK", 4000)
    cloud, _ = scanned(house(), 20)
    xyz = cloud.xyz_m * (1e-5, 1e-5, 1) + (11, 46, 0) if crs else cloud.xyz_m[:, [0, 2, 1]] * (3.3, 3.3, -3.3)
    write_scan(scan_from_arrays(xyz, cloud.colour, crs=crs), tmp_path / "labelled.laz")
    cloud = read_scan([tmp_path / "labelled.laz"], ReadOptions(**stated)).cloud()
    site = replace(house(cloud.frame), provenance=Provenance(settings=stated))
    points = run_points.concatenated(run_points.point_chunks(tmp_path / "labelled.laz", site))
    assert np.abs(points["xyz_m"] - cloud.xyz_m).max() < 1e-4 and np.array_equal(points["colour"], cloud.colour)
    assert np.array_equal(points["row"], np.arange(len(cloud)))


@needs("3d-tiles-validator")
def test_the_validators_pass_it_with_and_without_colour_and_can_fail(run, grey_run, tileset, tmp_path):
    grey = pipeline.export(grey_run, tmp_path / "tileset.json", at=(46, 11))
    models = [pipeline.export(each, tmp_path / f"{number}.glb") for number, each in enumerate((run, grey_run))]
    assert [fault for path in (tileset, grey, *models) for fault in validator_faults(path)] == []
    (tmp_path / "tileset-tiles/model-0.glb").write_bytes(models[0].read_bytes()[:-64])
    assert validator_faults(grey)


@needs_chromium
@needs("cesium")
def test_cesium_shows_the_model_and_the_points_where_they_belong(run, tileset):
    def place(x, y, z):
        return [*utm_degrees(ORIGIN[0] + x, ORIGIN[1] + y, 32), ORIGIN[2] + z + 48]

    with cesium_page(tileset.parent, (101, 101)) as page:
        page.evaluate("load('twin/tileset-tiles/model.json')")
        crown = page.evaluate("place => below(place)", place(5.5, 2, 7))
        page.evaluate("""load('twin/tileset.json', "${layer} === 'points' && ${class} === 'ground'")""")
        ground = page.evaluate("place => below(place)", place(5.5, 2, 3))
    assert crown["properties"]["name"] == SCRIPT and apart_m(crown["place"], place(5.5, 2, 4.8)) < 0.01
    assert ground["properties"]["global_id"] == read_site(run).elements[-1].global_id
    assert apart_m(ground["place"], place(5.5, 2, 0.2)) < 0.15


@needs_chromium
def test_the_page_shows_the_model_offline_and_keeps_text_as_text(run, tmp_path):
    def colours(page):
        page.screenshot(path=tmp_path / "page.png", clip={"x": 260, "y": 0, "width": 300, "height": 400})
        pixels = np.asarray(Image.open(tmp_path / "page.png"), int)[..., :3]
        return [(np.abs(pixels - colour).max(axis=2) < 45).mean() for colour in (RED, BLUE)]

    with browser_page(pipeline.export(run, tmp_path / "house.3d.html").as_uri(), (900, 400)) as page:
        page.wait_for_selector("#status", state="detached")
        assert page.inner_text("h1") == SCRIPT and min(colours(page)) > 0.05
        page.mouse.click(450, 140)
        assert page.inner_text("#about h2") == SCRIPT and SCRIPT in page.inner_text("#about table")
        page.get_by_label("vault").uncheck()
        page.mouse.click(450, 150)
        assert page.inner_text("#about h2").startswith("Wall")
        page.select_option("#colouring", "band")
        page.fill("#find", read_site(run).elements[4].global_id)
        assert page.inner_text("#about h2") == "Door 1" and max(colours(page)) < 0.005
