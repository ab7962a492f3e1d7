"""Each writer through its reader, and through another library's."""

import laspy
import numpy as np
import pye57
import pyproj
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from hbim.clouds import read_scan, scan_from_arrays, write_scan
from hbim.core.errors import HbimError

SUFFIXES = (".laz", ".las", ".ply", ".e57", ".txt", ".csv")
ORIGINS = ((0, 0, 0), (500_000, 5_600_000, 300), (-235_000, 9_900_000, -400))


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(
    seed=st.integers(0, 2**31),
    count=st.integers(1, 300),
    origin=st.sampled_from(ORIGINS),
    has_colour=st.booleans(),
    crs=st.sampled_from((None, "EPSG:32632", "EPSG:27700+5701", "EPSG:2263")),
    dtype=st.sampled_from(("u1", "i1", "u2", "i2", "u4", "i4", "i8", "f4", "f8")),
)
def test_points_fields_and_crs_come_back(tmp_path_factory, suffix, seed, count, origin, has_colour, crs, dtype):
    rng = np.random.default_rng(seed)
    xyz = rng.uniform(-80, 80, (count, 3)) + origin
    colour = rng.integers(1, 256, (count, 3)).astype(np.uint8) if has_colour else None
    limits = np.iinfo("i4" if dtype in ("i8", "f4", "f8") else dtype)
    depth = rng.uniform(limits.min, limits.max, count).astype(dtype)
    confidence = np.where(rng.random(count) < 0.2, np.nan, rng.random(count)).astype(np.float32)
    path = tmp_path_factory.getbasetemp() / f"Kirche Süd{suffix}"
    write_scan(scan_from_arrays(xyz, colour, {"depth": depth}, crs), path, {"confidence": confidence})
    back = read_scan(path)
    assert back.xyz() == pytest.approx(xyz, abs=6e-5)
    assert np.array_equal(back.colour(), colour)
    assert np.array_equal(back.field("depth").astype(dtype), depth)
    assert np.array_equal(back.field("confidence").astype(np.float32), confidence, equal_nan=True)
    assert back.crs == (crs and pyproj.CRS(crs)) or back.crs.to_epsg() == int(crs[5:])


def test_other_libraries_read_what_is_written(tmp_path):
    rng = np.random.default_rng(1)
    xyz, colour = rng.uniform(0, 9, (50, 3)) + ORIGINS[1], rng.integers(0, 256, (50, 3)).astype(np.uint8)
    labels = rng.integers(0, 900, 50).astype(np.uint16)
    for suffix in SUFFIXES:
        write_scan(scan_from_arrays(xyz, colour, crs="EPSG:32632"), tmp_path / f"a{suffix}", {"class_id": labels})
    las = laspy.read(tmp_path / "a.laz")
    assert las.xyz == pytest.approx(xyz, abs=1e-4)
    assert np.array_equal(las.red, colour[:, 0] * np.uint16(257))
    assert las.header.parse_crs().to_epsg() == 32632
    assert las.header.maxs == pytest.approx(xyz.max(axis=0), abs=1e-4)
    vertices = trimesh.load(tmp_path / "a.ply").metadata["_ply_raw"]["vertex"]["data"]
    assert np.array_equal(vertices["scalar_class_id"], labels)
    assert np.array_equal(vertices["y"], xyz[:, 1])
    assert max(map(len, (tmp_path / "a.ply").read_bytes().partition(b"end_header")[0].splitlines())) < 1024
    e57 = pye57.E57(str(tmp_path / "a.e57")).read_scan(0, colors=True, ignore_missing_fields=True)
    assert np.array_equal(e57["cartesianY"], xyz[:, 1])
    assert np.array_equal(e57["colorBlue"], colour[:, 2])
    assert np.loadtxt(tmp_path / "a.txt", skiprows=1) == pytest.approx(np.c_[xyz, colour, labels], abs=1e-6)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_added_field_replaces_its_namesake(tmp_path, suffix):
    scan = scan_from_arrays(np.eye(3), fields={"Class_ID": np.float32([0.5, 1, 2]), "keep": np.uint8([7, 8, 9])})
    write_scan(scan, tmp_path / f"a{suffix}")
    write_scan(read_scan(tmp_path / f"a{suffix}"), tmp_path / f"b{suffix}", {"class_id": np.uint16([300, 2, 1])})
    back = read_scan(tmp_path / f"b{suffix}")
    assert [name for name in back.field_names if name.lower() == "class_id"] == ["class_id"]
    assert (back.field("class_id").tolist(), back.field("keep").tolist()) == ([300, 2, 1], [7, 8, 9])


def test_names_and_words_cannot_become_formulas_or_extra_cells(tmp_path):
    scan = scan_from_arrays(np.eye(3), fields={"=cmd, x": np.array(["=1+1", "a,b", "@c"])})
    write_scan(scan, tmp_path / "a.csv")
    rows = [line.split(",") for line in (tmp_path / "a.csv").read_text().splitlines()]
    assert [row[3:] for row in rows] == [["_cmd__x"], ["_1+1"], ["a_b"], ["_c"]]


def test_the_input_and_unknown_formats_are_refused(tmp_path):
    write_scan(scan_from_arrays(np.eye(3)), tmp_path / "a.laz")
    scan = read_scan(tmp_path / "a.laz")
    for name, cause in (("a.laz", "also an input"), ("a.rcp", r"\.laz"), ("a.copc.laz", "COPC")):
        with pytest.raises(HbimError, match=cause):
            write_scan(scan, tmp_path / name)


def test_e57_without_a_crs_is_in_upright_metres(tmp_path):
    write_scan(scan_from_arrays([[1000, 3000, -2000]], units="mm", up="y"), tmp_path / "a.e57")
    assert read_scan(tmp_path / "a.e57").xyz().tolist() == [[1, 2, 3]]


def test_open3d_both_ways():
    open3d = pytest.importorskip("open3d")
    from hbim.clouds import scan_from_open3d, scan_to_open3d

    xyz, colour = np.eye(3) + ORIGINS[1], np.uint8([[255, 0, 9], [1, 2, 3], [0, 128, 0]])
    cloud = scan_to_open3d(scan_from_arrays(xyz, colour, dict(zip(("nx", "ny", "nz"), np.eye(3)))))
    assert cloud.get_center() == pytest.approx(xyz.mean(axis=0), abs=1e-6)
    tensor = open3d.t.geometry.PointCloud.from_legacy(cloud, open3d.core.float64)
    tensor.point["label"] = open3d.core.Tensor(np.int32([[4], [5], [6]]))
    for back in (scan_from_open3d(cloud), scan_from_open3d(tensor)):
        assert np.array_equal(back.xyz(), xyz)
        assert np.array_equal(back.colour(), colour)
        assert back.field("ny").tolist() == [0, 1, 0]
    assert back.field("label").tolist() == [4, 5, 6]
