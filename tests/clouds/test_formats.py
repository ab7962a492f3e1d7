"""E57, PLY, PCD, PTX and meshes, from files that the tests make, and the public samples."""

import json

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pypcd4 import Encoding, PointCloud
from scipy.spatial.transform import Rotation

from hbim.clouds import read_scan, write_scan
from hbim.pipeline import info
from tests.clouds import samples

XYZ = np.random.default_rng(0).uniform(-9, 9, (40, 3)).round(3)
X, Y, Z = XYZ.T
RGB = np.random.default_rng(1).integers(0, 256, (40, 3)).astype(np.uint8)
MAP = (500_000.0, 5_600_000.0, 80.0)


def test_the_public_samples(shared):
    folder = shared / "data" / "formats"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = json.loads(json.dumps(info(folder / name).to_data(), allow_nan=False))
        assert (found["points"], found["colour"]) == (expected["points"], expected["colour"]), name
        assert found["min"] + found["max"] == pytest.approx(expected["min"] + expected["max"], abs=1e-6), name


@given(seed=st.integers(0, 2**31))
def test_each_stations_pose_is_applied_once(tmp_path_factory, seed):
    folder, rng = tmp_path_factory.getbasetemp(), np.random.default_rng(seed)
    turns, places = Rotation.random(2, rng), rng.uniform(-20, 20, (2, 3)) + MAP
    poses = [{"rotation": r.as_quat(scalar_first=True), "translation": t} for r, t in zip(turns, places)]
    samples.e57(folder / "a.e57", *((samples.cartesian(XYZ), pose) for pose in poses))
    rows = samples.table(x=np.append(X, 0), y=np.append(Y, 0), z=np.append(Z, 0), i=np.full(41, 0.5))
    (folder / "a.ptx").write_bytes(b"".join(samples.ptx(rows, r.as_matrix(), t) for r, t in zip(turns, places)))
    write_scan(read_scan(folder / "a.ptx"), folder / "b.e57")
    for name, invalid in (("a.e57", 0), ("a.ptx", 2), ("b.e57", 0)):
        scan = read_scan(folder / name)
        assert scan.xyz() == pytest.approx(np.vstack([r.apply(XYZ) + t for r, t in zip(turns, places)]), abs=1e-6)
        assert scan.stations == pytest.approx(places, abs=1e-6)
        assert scan.invalid == invalid


@pytest.mark.parametrize(
    ("pose", "expected", "warns"),
    [
        ({"translation": MAP}, XYZ + MAP, False),
        ({"rotation": (0, 0, 0, 1)}, XYZ * (-1, -1, 1), False),
        ({"rotation": (0, 0, 0, 0), "translation": MAP}, XYZ + MAP, True),
    ],
)
def test_the_missing_part_of_a_pose_is_the_identity(tmp_path, caplog, pose, expected, warns):
    scan = read_scan(samples.e57(tmp_path / "Kirche Süd.E57", (samples.cartesian(XYZ), pose)))
    assert scan.xyz() == pytest.approx(expected, abs=1e-6)
    assert ("zero quaternion" in caplog.text) == warns


def test_ptx_whose_missing_returns_have_no_colour(tmp_path):
    station = samples.ptx(samples.table(x=X, y=Y, z=Z, i=X, r=RGB[:, 0], g=RGB[:, 1], b=RGB[:, 2])).splitlines(True)
    station[1], station[10:10] = b"1040\n", [b"0 0 0 0.5\n"] * 1000
    (tmp_path / "a.ptx").write_bytes(b"".join(station))
    scan = read_scan(tmp_path / "a.ptx")
    assert (scan.xyz().tolist(), scan.colour().tolist(), scan.invalid) == (XYZ.tolist(), RGB.tolist(), 1000)


def test_unlike_stations_stay_in_step(tmp_path):
    state = np.arange(40) % 3
    spherical = {
        "sphericalRange": np.linalg.norm(XYZ, axis=1),
        "sphericalAzimuth": np.arctan2(Y, X),
        "sphericalElevation": np.arctan2(Z, np.hypot(X, Y)),
        "sphericalInvalidState": state,
        "intensity": X,
    }
    coloured = samples.cartesian(XYZ) | dict(zip(("colorRed", "colorGreen", "colorBlue"), RGB.T * np.uint16(257)))
    coloured |= {"nor:normalX": np.ones(40), "nor:normalY": np.zeros(40), "nor:normalZ": np.zeros(40)}
    scan = read_scan(samples.e57(tmp_path / "a.e57", (spherical, {}), (coloured, {"rotation": (0, 0, 0, 1)})))
    assert scan.xyz() == pytest.approx(np.vstack([XYZ[state == 0], XYZ * (-1, -1, 1)]))
    assert scan.invalid == 26
    assert np.array_equal(scan.field("intensity"), np.append(X[state == 0], np.full(40, np.nan)), equal_nan=True)
    assert np.array_equal(scan.colour()[14:], RGB)
    assert scan.field("nx")[14:] == pytest.approx(-1)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(1), np.uint16(256), np.uint16(257), np.float32(1 / 255)])
def test_ply_at_every_colour_depth(tmp_path, encoding, scale):
    red, green, blue = RGB.T * scale
    rows = samples.table(x=X + MAP[0], y=Y, z=np.where(X > 5, np.nan, Z), red=red, green=green, blue=blue, scalar_a=Y)
    (tmp_path / "a.ply").write_bytes(samples.ply(rows, encoding))
    scan = read_scan(tmp_path / "a.ply")
    assert np.array_equal(scan.xyz(), (XYZ + np.array([MAP[0], 0, 0]))[X <= 5])
    assert np.array_equal(scan.colour(), RGB[X <= 5])
    assert np.array_equal(scan.field("a"), Y[X <= 5])
    assert scan.invalid == np.count_nonzero(X > 5)


def test_black_is_no_colour(tmp_path):
    assert not read_scan(samples.las(tmp_path / "a.las", XYZ, 7)).has_colour


@pytest.mark.parametrize("encoding", [Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_pcd_from_another_library(tmp_path, encoding):
    xyz = np.vstack([XYZ, np.full((400, 3), np.nan)])
    rgb = np.vstack([RGB, np.zeros((400, 3), np.uint8)])
    packed = rgb.astype(np.uint32) @ np.uint32([1 << 16, 1 << 8, 1])
    PointCloud.from_points([*xyz.T, packed], ("x", "y", "z", "rgb"), (np.float32,) * 3 + (np.uint32,)).save(
        tmp_path / "a.pcd", encoding
    )
    scan = read_scan(tmp_path / "a.pcd")
    assert scan.xyz() == pytest.approx(XYZ, abs=1e-5)
    assert np.array_equal(scan.colour(), RGB)
    assert scan.invalid == 400


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_pcd_colour_in_a_float_and_viewpoint(tmp_path, encoding):
    rows = samples.table(X=X, Y=Y, Z=Z, rgb=(RGB.astype("u4") @ np.uint32([1 << 16, 1 << 8, 1])).view("f4"))
    (tmp_path / "a.pcd").write_bytes(samples.pcd(rows, encoding, viewpoint="1 2 3"))
    scan = read_scan(tmp_path / "a.pcd")
    assert np.array_equal(scan.colour(), RGB)
    assert (scan.stations.tolist(), scan.xyz().tolist()) == ([[1, 2, 3]], XYZ.tolist())


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".stl", ".glb"])
def test_a_mesh_is_sampled_evenly_and_described_by_its_vertices(tmp_path, suffix):
    # glTF has y up.
    trimesh.creation.box((6, 3, 4) if suffix == ".glb" else (6, 4, 3)).export(path := tmp_path / f"a{suffix}")
    assert (info(path).points, info(path).faces) == (8, 12)
    xyz = read_scan(path).xyz()
    assert len(xyz) == pytest.approx(108 / 0.02**2, rel=0.001)
    assert np.abs(xyz / (3, 2, 1.5)).max(axis=1) == pytest.approx(1)
    floor = xyz[xyz[:, 2] < -1.4999]
    assert np.histogram2d(*floor.T[:2], bins=(30, 20))[0] == pytest.approx(100, abs=20)


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_mixed_polygons_carry_their_vertices_labels(tmp_path, encoding):
    x, y = np.float32([[0, 2, 2, 0, 5, 7, 5], [0, 0, 2, 2, 0, 0, 2]])
    rows = samples.table(x=x, y=y, z=0 * x, label=np.int32([2, 2, 2, 2, 9, 9, 9]))
    (tmp_path / "a.ply").write_bytes(samples.ply(rows, encoding, [(0, 1, 2, 3), (4, 5, 6)]))
    scan = read_scan(tmp_path / "a.ply")
    assert np.array_equal(scan.field("label"), np.where(scan.xyz()[:, 0] < 3, 2, 9))
    assert (scan.field("label") == 2).mean() == pytest.approx(4 / 6, abs=0.001)


@pytest.mark.parametrize("suffix", [".obj", ".glb"])
def test_a_texture_colours_the_points(tmp_path, suffix):
    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[:, 20:44] = (200, 30, 10)  # No vertex sees this stripe.
    uv = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
    visual = trimesh.visual.TextureVisuals(uv, image=Image.fromarray(pixels))
    trimesh.Trimesh(np.c_[4 * uv, np.zeros(4)], [(0, 1, 2), (0, 2, 3)], visual=visual).export(tmp_path / f"a{suffix}")
    scan = read_scan(tmp_path / f"a{suffix}")
    from_middle = np.abs(scan.xyz()[:, 0] - 2)
    assert (scan.colour()[from_middle < 0.6] == (200, 30, 10)).all()
    assert not scan.colour()[from_middle > 0.9].any()
