"""`info` and `prepare`."""

import json

import laspy
import numpy as np
import pytest

from hbim.clouds import ReadOptions, read_scan, scan_from_arrays, write_scan
from hbim.core.errors import HbimError
from hbim.pipeline import info, prepare
from tests.clouds import samples

ROOM, COLOUR, LABELS = samples.room(0.05)
MAP = np.array([500_000.0, 5_600_000.0, 300.0])


@pytest.fixture
def room(tmp_path):
    numbers = np.arange(len(ROOM), dtype=np.uint32)
    return samples.las(tmp_path / "room.laz", ROOM + MAP, crs="EPSG:32632", label=LABELS, number=numbers)


def test_info_in_words_and_as_json(tmp_path, cli):
    xyz = np.vstack([ROOM + MAP, [0, 0, 0], [2e7, 0, 0], np.full((10, 3), np.nan)])
    rows = samples.table(**dict(zip("xyz", xyz.T)), scalar_label=np.append(LABELS, [0] * 12).astype("f4"))
    (path := tmp_path / "room.ply").write_bytes(samples.ply(rows))
    found = json.loads(cli("info", path, "--json", "--crs", "EPSG:32632").stdout)
    assert (found["points"], found["invalid"], found["strays"], found["colour"]) == (len(ROOM) + 2, 10, 2, False)
    assert (found["min"], found["max"][0], found["fields"]) == ([0, 0, 0], 2e7, ["label"])
    assert found["size_m"] == pytest.approx([6, 4, 3], abs=0.03)
    assert found["spacing_m"] == pytest.approx(0.05, rel=0.25)
    assert found["classes"]["label"]["2"] == 120 * 80
    assert "EPSG:32632" in found["crs"]
    words = cli("info", path, "--taxonomy", "heritage").stdout
    assert all(part in words for part in ("metres (assumed)", "2 floor", "9,600", "2 far from the rest", "10 more"))


def test_info_describes_what_a_run_would_refuse(tmp_path):
    found = info(samples.las(tmp_path / "a.laz", ROOM * 1000))
    assert "--units mm" in found.doubts[0]
    assert info(tmp_path / "a.laz", options=ReadOptions(units="mm")).doubts == []


def test_clipping_keeps_records_and_crs(tmp_path, room):
    ring = (np.array([(-1, -1), (5, -1), (-1, 5), (-1, -1)]) + MAP[:2]).tolist()
    feature = {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    box = [*(MAP - 1), *(MAP + np.array([9, 9, 1.0005]))]
    done = prepare(room, tmp_path / "out.laz", box=box, polygon=tmp_path / "a.geojson")
    source, out = laspy.read(room), laspy.read(done.output)
    x, y, z = (source.xyz - MAP).T
    is_sure = np.abs(x + y - 4) > 1e-4
    expected = np.flatnonzero((x + y < 4) & (z < 1.0005) & is_sure)
    assert np.array_equal(out.points.array[is_sure[out.number]], source.points.array[expected])
    assert (out.header.parse_crs().to_epsg(), done.transform) == (32632, None)


def test_outliers_go_and_the_room_stays(tmp_path):
    floating = np.array([(x, 2, 1.5) for x in range(1, 6)] + [(3, 1, 1)] * 50 + [(2e7, 0, 0)])
    write_scan(scan_from_arrays(np.vstack([ROOM, floating])), tmp_path / "a.ply")
    done = prepare(tmp_path / "a.ply", tmp_path / "b.ply", outlier_sigmas=3)
    assert np.array_equal(read_scan(done.output).xyz(), ROOM)


def test_subsampling_keeps_the_point_nearest_each_voxels_centre(tmp_path):
    xyz = np.random.default_rng(0).uniform(0, 3, (3000, 3)) + MAP
    write_scan(scan_from_arrays(xyz, up="z"), tmp_path / "a.ply")
    nearest = {}
    for row in np.argsort(np.linalg.norm(xyz / 0.7 % 1 - 0.5, axis=1)):
        nearest.setdefault(tuple(xyz[row] // 0.7), row)
    done = prepare(tmp_path / "a.ply", tmp_path / "b.ply", voxel_m=0.7)
    assert np.array_equal(read_scan(done.output).xyz(), xyz[sorted(nearest.values())])


@pytest.mark.parametrize(("crs", "unit_m", "how"), [("EPSG:32632", 1, "--align"), ("EPSG:2222", 0.3048, "--tilt")])
def test_centring_and_aligning_can_be_undone(tmp_path, cli, crs, unit_m, how):
    box = samples.room(0.05, openings=False)[0]
    normals = dict(zip(("nx", "ny", "nz"), np.tile(samples.turn(27)[:, :1], len(box))))
    xyz = (box @ samples.turn(27).T + MAP) / unit_m
    write_scan(scan_from_arrays(xyz, fields=normals, crs=crs), tmp_path / "a.laz")
    assert cli("prepare", "a.laz", "-o", "b.laz", "--centre", how, cwd=tmp_path).returncode == 0
    moved = read_scan(tmp_path / "b.laz")
    assert np.abs(moved.xyz() - (box - (3, 2, 1.5))).max() < 0.002
    assert moved.field("nx").min() > 0.9999
    assert moved.crs is None
    back = read_scan(prepare(tmp_path / "b.laz", tmp_path / "c.laz", undo=tmp_path / "b.laz.transform.json").output)
    assert np.abs(back.xyz() - xyz).max() * unit_m < 0.0003
    assert back.crs.to_epsg() == int(crs[5:])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"box": (0, 0, 1, 1)}, "All points are outside the box. The scan runs from 499999.99"),
        ({"box": (1, 1, 0, 0)}, "least corner first"),
        ({"voxel_m": 0}, "above 0"),
        ({"voxel_m": 1e-9}, "too fine"),
        ({"polygon": __file__}, "GeoJSON or WKT"),
        ({"undo": __file__}, "cannot be read"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, room, settings, cause):
    with pytest.raises(HbimError, match=cause):
        prepare(room, tmp_path / "out.laz", **settings)
    assert list(tmp_path.iterdir()) == [room]


def test_info_finds_a_hole_in_plan_but_no_bay_and_says_that_tiles_do_not_overlap(tmp_path, cli):
    xyz = np.random.default_rng(0).uniform(0, (40, 30, 0.01), (200_000, 3))
    x, y, _ = xyz.T
    xyz = xyz[(np.hypot(x - 10, y - 12) > 4) & (np.hypot(x - 40, y - 15) > 5)] + MAP
    is_west = xyz[:, 0] < MAP[0] + 20
    tiles = [samples.las(tmp_path / f"{n}.laz", xyz[part]) for n, part in enumerate((is_west, ~is_west))]
    holes = info(tiles).holes
    assert (holes.count, holes.area_m2) == (1, pytest.approx(np.pi * 4**2, rel=0.15))
    assert holes.largest_at == pytest.approx(np.add(MAP[:2], (10, 12)), abs=0.5)
    assert info(tiles[1]).holes.count == 0
    words = cli("info", *tiles).stdout
    assert "Overlap   none found" in words and "the largest is 4" in words
