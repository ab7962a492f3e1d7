"""A model against a scan of the same house, with known faults put into one or the other."""

import json
from dataclasses import replace

import ifcopenshell
import laspy
import numpy as np
import pytest
from pyproj import CRS

from hbim import pipeline
from hbim.checking.accuracy import loa
from hbim.checking.matching import bundles_of, faces_near
from hbim.clouds import ReadOptions, scan_from_arrays, write_scan
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.shapes import Mesh
from hbim.export.ifc import to_ifc, write_ifc
from tests.export.sites import house, scanned

ORIGIN = np.array([400_000.0, 300_000.0, 50.0])
SITE = house(Frame(tuple(ORIGIN), CRS(27700).to_wkt()))
NOISE_M = 0.003
ROW = {element.name: row for row, element in enumerate(SITE.elements)}


@pytest.fixture(scope="module")
def points():
    cloud, owner = scanned(SITE, noise_m=NOISE_M)
    return cloud.xyz_m.astype(float), owner


def checked(folder, xyz_m, site=SITE, fields=None, **options):
    write_ifc(site, folder / "model.ifc")
    write_scan(scan_from_arrays(xyz_m + ORIGIN, fields=fields, crs="EPSG:27700"), folder / "scan.laz")
    result = pipeline.check(folder / "model.ifc", folder / "scan.laz", express_rules=False, **options)
    return result.comparison, {element.name: element for element in result.elements}


@pytest.mark.parametrize(("p95_m", "band"), [(0, 50), (0.001, 50), (0.0011, 40), (0.015, 30), (0.05, 20), (0.051, 10)])
def test_bands(p95_m, band):
    assert loa(p95_m) == f"LOA{band}"


def test_a_true_model_deviates_by_the_scan_s_noise(points, tmp_path):
    found, elements = checked(tmp_path, points[0])
    for name in ("Wall 1", "Wall 3", "Vault 1", "Ground 1"):
        assert elements[name].rms_m == pytest.approx(NOISE_M, rel=0.1)
        assert elements[name].p95_m == pytest.approx(1.96 * NOISE_M, rel=0.1)
        assert elements[name].loa == "LOA30" and elements[name].coverage > 0.85
    assert found.within_tolerance == 1 and found.missed == ()


def test_a_wall_8_cm_out_and_seen_from_one_side(points, tmp_path):
    xyz_m, owner = points
    outer = (owner == ROW["Wall 3"]) & (xyz_m[:, 0] < -0.29)
    hidden = (xyz_m[:, 0] > -0.29) & (xyz_m[:, 0] < 0.06) | (owner == ROW["Column 1"])
    hidden |= np.hypot(xyz_m[:, 0] - 2, xyz_m[:, 1] - 2) < 0.3
    _, elements = checked(tmp_path, (xyz_m - np.outer(outer, (0.08, 0, 0)))[~hidden])
    wall = elements["Wall 3"]
    assert wall.loa == "LOA10" and wall.mean_m == pytest.approx(0.08, abs=0.005)
    assert wall.coverage == pytest.approx(12 / (24 + 14 * 0.3), abs=0.07)
    assert elements["Wall 4"].loa == "LOA30"
    assert (elements["Column 1"].p95_m, elements["Column 1"].loa, elements["Column 1"].coverage) == (None, None, 0)


def test_a_wall_left_out_is_missed_fabric_and_spoils_no_neighbour(points, tmp_path):
    xyz_m, owner = points
    site = replace(SITE, elements=tuple(element for element in SITE.elements if element.name != "Wall 4"))
    seen = (owner != ROW["Wall 4"]) | (xyz_m[:, 0] < 6.01)
    found, elements = checked(tmp_path, xyz_m[seen], site, output=tmp_path / "deviation.laz")
    [patch] = found.missed
    assert patch.lie == "upright" and patch.area_m2 == pytest.approx(12, rel=0.2)
    assert patch.centre == pytest.approx(np.add(ORIGIN, (6, 2, 2)), abs=0.1)
    assert elements["Wall 1"].loa == elements["Floor 1"].loa == "LOA30"
    cloud = laspy.read(tmp_path / "deviation.laz")
    assert cloud.xyz == pytest.approx(xyz_m[seen] + ORIGIN, abs=0.001) and cloud.header.parse_crs().to_epsg() == 27700
    missed = np.isnan(cloud.deviation_m)
    assert missed.mean() == pytest.approx(found.missed_share, abs=1e-4) and (cloud.element_id[missed] == 0).all()
    assert (cloud.green[missed] < cloud.blue[missed] / 2).all() and np.median(cloud.green[~missed]) > 50_000


def test_labels_keep_a_cupboard_from_counting_against_its_wall(points, tmp_path):
    xyz_m, owner = points
    cupboard_m = np.random.default_rng(0).uniform((0.15, 1, 1), (0.15, 3, 2.5), (1500, 3))
    labels = np.r_[np.array([element.class_id for element in SITE.elements])[owner], [11] * 1500].astype(np.uint16)
    scan = np.vstack([xyz_m, cupboard_m])
    assert checked(tmp_path, scan)[1]["Wall 3"].loa == "LOA10"
    found, elements = checked(tmp_path, scan, fields={"label": labels}, label_field="label")
    assert elements["Wall 3"].loa == "LOA30" and [patch.concept for patch in found.missed] == ["furniture"]


def test_a_turned_map_conversion_is_followed(cli, points, tmp_path):
    model = ifcopenshell.file.from_string(to_ifc(SITE))
    [conversion] = model.by_type("IfcMapConversion")
    conversion.XAxisAbscissa, conversion.XAxisOrdinate = 0.6, 0.8
    model.write(tmp_path / "model.ifc")
    x, y, z = points[0].T
    write_scan(scan_from_arrays(np.c_[0.6 * x - 0.8 * y, 0.8 * x + 0.6 * y, z] + ORIGIN), tmp_path / "scan.laz")
    done = cli("check", tmp_path / "model.ifc", tmp_path / "scan.laz", "--json", "--quick")
    elements = json.loads(done.stdout)["elements"]
    assert done.returncode == 0 and [e["global_id"] for e in elements] == [e.global_id for e in SITE.elements]
    assert all(e["p95_m"] < 0.008 and e["loa"] == "LOA30" and e["coverage"] > 0.5 for e in elements)


def test_a_scan_of_somewhere_else_is_told(points, tmp_path):
    with pytest.raises(HbimError, match=r"do not meet.*40100\d"):
        checked(tmp_path, points[0] + (1000, 0, 0))


def test_the_scan_is_never_replaced(points, tmp_path):
    with pytest.raises(HbimError, match="also an input"):
        checked(tmp_path, points[0], output=tmp_path / "scan.laz")


def test_the_model_s_own_tolerance_is_the_default_and_built_fabric_comes_first(cli, points, tmp_path):
    xyz_m, owner = points
    site = replace(SITE, provenance=replace(SITE.provenance, settings={"tolerance_m": 0.03}))
    is_ground, is_outer = owner == ROW["Ground 1"], (owner == ROW["Wall 3"]) & (xyz_m[:, 0] < -0.29)
    xyz_m = xyz_m - np.outer(is_outer, (0.04, 0, 0)) - np.outer(is_ground & (xyz_m[:, 2] < 0.11), (0, 0, 0.1))
    rng = np.random.default_rng(0)
    tree_m, fence_m = rng.uniform((10, 0, 0), (10, 4, 4), (6400, 3)), rng.uniform((-5, 0, 0), (-5, 2, 1), (800, 3))
    labels = np.r_[np.array([each.class_id for each in SITE.elements])[owner], [13] * 6400, [10] * 800]
    found, _ = checked(tmp_path, np.vstack([xyz_m, tree_m, fence_m]), site, {"concept_id": labels.astype(np.uint16)})
    assert (found.tolerance_m, found.reach_m) == (0.03, 0.15)
    assert found.built_within_tolerance == pytest.approx(1 - is_outer.sum() / (~is_ground).sum(), abs=0.003)
    assert [patch.concept for patch in found.missed] == ["railing", "vegetation"]
    told = cli("check", tmp_path / "model.ifc", tmp_path / "scan.laz", "--quick").stdout
    assert told.index("Wall 3") < told.index("Floor 1") < told.index("Ground 1") and "cut off at --reach" in told


def test_a_scan_is_read_with_the_options(points, tmp_path):
    write_ifc(house(), tmp_path / "model.ifc")
    write_scan(scan_from_arrays(1000 * points[0][::20]), tmp_path / "scan.ply")
    options = ReadOptions(units="mm")
    result = pipeline.check(tmp_path / "model.ifc", tmp_path / "scan.ply", express_rules=False, options=options)
    assert result.comparison.within_tolerance == 1


def test_the_bundles_find_the_faces_that_a_full_search_does():
    rng = np.random.default_rng(0)
    corners_m = rng.uniform(-50, 50, (20_001, 1, 3)) + rng.normal(0, 1, (20_001, 3, 3))
    mesh = Mesh(corners_m.reshape(-1, 3), np.arange(60_003).reshape(-1, 3))
    model = {"vertices_m": mesh.vertices_m, "faces": mesh.faces} | bundles_of(mesh)
    for low_m in (*rng.uniform(-60, 40, (20, 3)), np.full(3, 500.0)):
        meets = ((corners_m.max(axis=1) >= low_m) & (corners_m.min(axis=1) <= low_m + 25)).all(axis=1)
        assert faces_near(model, low_m, low_m + 25)[0].tolist() == np.flatnonzero(meets).tolist()
