"""Units, axes, origins, and several files as one site."""

import numpy as np
import pyproj
import pytest

from hbim.clouds import ReadOptions, check_overlaps, read_scan, scan_from_arrays, write_scan
from hbim.clouds.options import UP_AXES
from hbim.core.errors import HbimError
from tests.clouds import samples

ROOM, COLOUR, LABELS = samples.room(0.04)
MAP = np.array([500_000.0, 5_600_000.0, 300.0])
Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


def in_metres(cloud):
    return cloud.xyz_m.astype(float) + cloud.frame.origin_m


def assert_near(found, expected, within):
    assert np.abs(found - expected).max() < within


def test_the_origin_is_round_and_ignores_strays():
    clean = scan_from_arrays(ROOM + MAP).cloud()
    strayed = scan_from_arrays(np.vstack([[0, 0, 0], ROOM + MAP, [2e7, 0, 0], [0, -2e7, 0]])).cloud()
    assert clean.frame.origin_m == strayed.frame.origin_m == tuple(MAP)
    assert_near(clean.xyz_m, ROOM, 1e-6)
    assert np.array_equal(strayed.xyz_m[1:-2], clean.xyz_m)


@pytest.mark.parametrize(
    ("unit_m", "crs", "units"),
    [
        (0.3048, "EPSG:2222", None),
        ((1, 1, 1200 / 3937), "EPSG:26910+6360", None),
        ((1, 1, 0.3048), "EPSG:26910", "m,ft"),
        (0.001, None, "Millimeters"),
        (4, None, "4"),
    ],
)
def test_units_become_metres_and_the_output_keeps_its_own(tmp_path, unit_m, crs, units):
    path = samples.las(tmp_path / "a.laz", ROOM / unit_m, crs=crs, scale=1e-4 / np.max(unit_m))
    scan = read_scan(path, ReadOptions(units=units))
    assert_near(in_metres(scan.cloud()), ROOM, 1e-4)
    write_scan(scan, tmp_path / "b.laz")
    back = read_scan(tmp_path / "b.laz")
    assert np.array_equal(back.xyz(), scan.xyz())
    assert crs is None or back.units_m == pytest.approx(scan.units_m)


@pytest.mark.parametrize(
    ("scale", "remedy"), [(1000, "--units mm"), (100, "or cm"), (0.25, "--units 4"), ((1e-5, 1e-5, 1), "--crs")]
)
def test_an_implausible_size_stops_until_units_are_stated(scale, remedy):
    with pytest.raises(HbimError, match=remedy):
        scan_from_arrays(ROOM * scale).cloud()
    assert len(scan_from_arrays(ROOM * scale, units="m", up="z").cloud()) == len(ROOM)


@pytest.mark.parametrize("degrees", [0, 27, 90])
def test_y_up_is_pointed_out_and_can_be_stated(degrees):
    upright = ROOM @ samples.turn(degrees).T
    with pytest.raises(HbimError, match="--up y"):
        scan_from_arrays(upright @ Y_UP).cloud()
    assert_near(in_metres(scan_from_arrays(upright @ Y_UP, up="Y").cloud()), upright, 1e-5)


@pytest.mark.parametrize("size_m", [(6, 4, 3), (12, 2.4, 3.4), (5, 5, 18), (3, 3, 3), (20, 7, 11)])
def test_narrow_and_tall_rooms_are_not_mistaken_for_y_up(size_m, caplog):
    assert len(scan_from_arrays(samples.room(0.05, size_m)[0]).cloud())
    assert not caplog.text


@pytest.mark.parametrize("size_m", [(6, 4, 6.2), (6, 5, 18), (12, 5, 11)])
def test_a_tall_box_with_no_doorway_is_only_doubted(size_m, caplog):
    assert len(scan_from_arrays(samples.room(0.08, size_m, openings=False)[0]).cloud())
    assert "--up y" in caplog.text


@pytest.mark.parametrize("has_ceiling", [False, True])
def test_a_table_top_is_not_a_doorway_along_y(has_ceiling, caplog):
    room, _, label = samples.room(0.04, openings=False)
    x, y = np.mgrid[2:3.6:0.04, 1.9:2.8:0.04].reshape(2, -1)
    assert len(scan_from_arrays(np.vstack([room[has_ceiling | (label != 3)], np.c_[x, y, 0 * x + 0.75]])).cloud())
    assert not caplog.text


@pytest.mark.parametrize("spacing_m", [0.02, 0.06])
def test_a_doorway_tells_where_proportions_cannot(spacing_m):
    with pytest.raises(HbimError, match="doorways stand along y"):
        scan_from_arrays(samples.room(spacing_m, (5, 3, 3))[0] @ Y_UP).cloud()


def test_no_up_axis_mirrors_the_scan():
    for up in UP_AXES:
        turned = in_metres(scan_from_arrays(np.eye(3), up=up).cloud())
        assert np.linalg.det(turned) == 1
        assert turned["xyz".index(up[-1]), 2] == (-1 if "-" in up else 1)


@pytest.mark.parametrize("options", [{"units": "furlongs"}, {"units": "0"}, {"up": "north"}, {"crs": "EPSG:0"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(HbimError, match=f"--{next(iter(options))}"):
        scan_from_arrays(ROOM, **options)


def test_the_shared_scans_need_no_option(shared, caplog):
    for name in ("real/facades/train.laz", "real/facades/test.laz", "real/delft/test.laz", "real/farm/train.laz"):
        assert len(read_scan(shared / "data" / name).cloud())
    halves = read_scan([shared / "data/real/farm/train.laz", shared / "data/real/farm/test.laz"])
    assert check_overlaps(halves, halves.cloud(), 0.01) == []
    assert not caplog.text


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:4978"])
def test_coordinates_that_are_not_lengths_are_measured_in_utm(tmp_path, crs):
    to_crs = pyproj.Transformer.from_crs(pyproj.CRS(32632).to_3d(), pyproj.CRS(crs).to_3d(), always_xy=True)
    xyz = np.column_stack(to_crs.transform(*(ROOM + MAP).T))
    write_scan(scan_from_arrays(xyz, crs=crs), tmp_path / "a.laz")
    scan = read_scan(tmp_path / "a.laz")
    assert_near(in_metres(scan.cloud()), ROOM + MAP, 0.001)
    assert pyproj.CRS(scan.cloud().frame.crs_wkt).to_epsg() == 32632
    assert scan.crs.to_epsg() == int(crs[5:])


def test_a_drone_survey_and_a_station_make_one_site(tmp_path):
    x, y = pyproj.Transformer.from_crs(32632, 4326, always_xy=True).transform(*(ROOM + MAP).T[:2])
    write_scan(scan_from_arrays(np.c_[x, y, ROOM[:, 2] + MAP[2]], COLOUR, crs="EPSG:4326"), tmp_path / "drone.laz")
    samples.e57(tmp_path / "tripod.e57", (samples.cartesian(ROOM - 1), {"translation": MAP + 1}))
    scan = read_scan(tmp_path, ReadOptions(crs="EPSG:32632"))
    assert_near(scan.xyz(), np.vstack([ROOM, ROOM]) + MAP, 0.001)
    assert (scan.crs.to_epsg(), scan.stations.tolist()) == (32632, [list(MAP + 1)])
    assert np.array_equal(scan.colour()[: len(ROOM)], COLOUR)
    assert scan.cloud().colour is None
    with pytest.raises(HbimError, match=r"tripod\.e57 has no CRS.*--crs"):
        read_scan(tmp_path)


def overlaps(folder, first, second, tolerance_m=0.05):
    scan = read_scan([samples.las(folder / f"{n}.las", xyz + MAP) for n, xyz in enumerate((first, second))])
    return check_overlaps(scan, scan.cloud(), tolerance_m)


@pytest.mark.parametrize("shift_m", [(0, 0, 0), (0.01, 0, 0), (0.03, 0, 0), (0, 0.12, 0), (0, 0, 0.3), (0.5, 0.5, 0)])
def test_the_gap_between_overlapping_files_is_measured(tmp_path, shift_m):
    other = samples.room(0.03, seed=1)[0] + shift_m
    (found,) = overlaps(tmp_path, ROOM, other, tolerance_m=1)
    assert found.gap_m == pytest.approx(max(shift_m), abs=0.003)
    if max(shift_m) > 0.05:
        with pytest.raises(HbimError, match=r"mm apart.*tolerance of 50 mm"):
            overlaps(tmp_path, ROOM, other)


def test_a_twisted_station_is_stopped(tmp_path):
    with pytest.raises(HbimError, match="apart"):
        overlaps(tmp_path, ROOM, ROOM[ROOM[:, 0] > 2] @ samples.turn(1.5).T)


@pytest.mark.parametrize("thickness_m", [0.1, 0.3])
def test_the_two_faces_of_a_wall_are_not_a_gap(tmp_path, thickness_m):
    outside = samples.room(0.04, np.add((6, 4, 3), 2 * thickness_m))[0] - thickness_m
    next_room = ROOM + np.array([6 + thickness_m, 0, 0])
    upstairs = ROOM + np.array([0, 0, 3 + thickness_m])
    for other in (outside, outside[outside[:, 2] > 0], next_room, upstairs):
        assert overlaps(tmp_path, ROOM, other) == []
