import laspy
import numpy as np
import pyproj
import pytest
from laspy.vlrs.known import GeoKeyEntryStruct, WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

from hbim.clouds import ReadOptions, read_scan, scan_from_arrays, write_scan
from tests.clouds import samples

XYZ = np.random.default_rng(0).uniform(0, 20, (200, 3)).round(3) + np.array([500_000, 5_600_000, 100])
IDS = np.arange(200, dtype=np.uint16)


@pytest.mark.parametrize("point_format", range(11))
def test_every_byte_of_every_record_is_kept(tmp_path, point_format):
    version = "1.2" if point_format < 4 else "1.3" if point_format < 6 else "1.4"
    source = laspy.read(samples.las(tmp_path / "seed.las", XYZ, point_format, version, "EPSG:32632", label=IDS))
    raw = source.points.array.view(np.uint8).reshape(200, -1)
    raw[:, 12:20] = np.random.default_rng(1).integers(0, 256, (200, 8))
    source.write(tmp_path / "in.las")
    write_scan(read_scan(tmp_path / "in.las"), tmp_path / "out.las", {"class_id": IDS[::-1]})
    out = laspy.read(tmp_path / "out.las")
    assert np.array_equal(out.points.array.view(np.uint8).reshape(200, -1)[:, :-2], raw)
    assert np.array_equal(out.class_id, IDS[::-1])
    assert out.header.parse_crs().to_epsg() == 32632


@pytest.mark.parametrize("class_id", [6, 99])
def test_classification_keeps_its_value_and_the_flags(tmp_path, class_id):
    flags = {"withheld": IDS % 2, "synthetic": IDS % 3 == 0, "key_point": IDS % 5 == 0, "return_number": IDS % 4}
    path = samples.las(tmp_path / "in.las", XYZ, 3, "1.2", "EPSG:32632", scan_angle_rank=np.full(200, 30), **flags)
    write_scan(read_scan(path), tmp_path / "out.laz", classification=np.full(200, class_id))
    out = laspy.read(tmp_path / "out.laz")
    assert set(np.array(out.classification)) == {class_id}
    assert all(np.array_equal(out[name], values) for name, values in flags.items())
    assert out.xyz == pytest.approx(XYZ, abs=1e-6)
    assert out.header.parse_crs().to_epsg() == 32632
    assert (out.scan_angle_rank if class_id < 32 else out.scan_angle * 0.006) == pytest.approx(30)


def test_a_crs_in_an_extended_record_reaches_every_format_with_its_heights(tmp_path):
    crs = pyproj.CRS("EPSG:2903+6360")
    data = laspy.read(samples.las(tmp_path / "seed.laz", XYZ, 6))
    data.evlrs = VLRList([WktCoordinateSystemVlr(crs.to_wkt()), laspy.VLR("survey", 1, "notes", b"kept")])
    data.write(tmp_path / "in.laz")
    for suffix in (".ply", ".e57", ".txt", ".laz"):
        write_scan(read_scan(tmp_path / "in.laz"), tmp_path / f"out{suffix}")
        back = read_scan(tmp_path / f"out{suffix}")
        assert [part.to_epsg() for part in back.crs.sub_crs_list] == [2903, 6360]
        assert back.units_m == pytest.approx((1200 / 3937,) * 2)
    assert laspy.read(tmp_path / "out.laz").evlrs[-1].record_data == b"kept"


@pytest.mark.parametrize(
    ("keys", "units_m"),
    [({4096: 6360}, (1, 1200 / 3937)), ({4099: 9002}, (1, 0.3048)), ({3076: 9002}, (0.3048, 0.3048))],
)
def test_geotiff_keys_give_heights_and_units(tmp_path, keys, units_m):
    data = laspy.read(samples.las(tmp_path / "seed.las", XYZ, 3, "1.2", "EPSG:26910"))
    directory = data.vlrs.get("GeoKeyDirectoryVlr")[0]
    directory.geo_keys += [GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
    directory.geo_keys_header.number_of_keys = len(directory.geo_keys)
    data.write(tmp_path / "in.las")
    write_scan(read_scan(tmp_path / "in.las"), tmp_path / "out.ply")
    assert read_scan(tmp_path / "in.las").units_m == pytest.approx(units_m)
    assert read_scan(tmp_path / "out.ply").units_m == pytest.approx(units_m)


def test_an_unreadable_crs_is_a_warning_and_can_be_stated(tmp_path, caplog):
    data = laspy.read(samples.las(tmp_path / "seed.las", XYZ, 3, "1.2"))
    data.vlrs.append(WktCoordinateSystemVlr("''"))
    data.write(tmp_path / "in.las")
    assert read_scan(tmp_path / "in.las").crs is None
    assert "cannot be read" in caplog.text
    write_scan(read_scan(tmp_path / "in.las", ReadOptions(crs="epsg:32632")), tmp_path / "out.las")
    assert laspy.read(tmp_path / "out.las").header.parse_crs().to_epsg() == 32632


def test_bounds_come_from_the_points(tmp_path):
    data = bytearray(samples.las(tmp_path / "a.las", XYZ).read_bytes())
    data[179:227] = np.full(6, 1e9).tobytes()
    (tmp_path / "a.las").write_bytes(data)
    assert read_scan(tmp_path / "a.las").bounds() == pytest.approx(np.array([XYZ.min(0), XYZ.max(0)]), abs=1e-6)


def test_unlike_files_follow_one_another(tmp_path):
    red = IDS.astype(np.uint8)
    paths = [
        samples.las(tmp_path / "a.laz", XYZ, 7, red=red, label=IDS),
        samples.las(tmp_path / "b.laz", XYZ + 7.0004, 7, scale=0.0001, red=IDS * 257, depth=IDS / 2, Label=IDS + 1),
        samples.las(tmp_path / "c.las", XYZ - 9, 1, "1.2", gps_time=IDS * 1.5),
    ]
    for count in (2, 3):
        write_scan(read_scan(paths[:count]), tmp_path / "out.laz")
        out = laspy.read(tmp_path / "out.laz")
        assert out.xyz == pytest.approx(np.vstack([XYZ, XYZ + 7.0004, XYZ - 9][:count]), abs=1e-6)
        assert np.array_equal(out.red, np.concatenate([IDS * 257, IDS * 257, IDS * 0][:count]))
        assert np.array_equal(out.label, np.concatenate([IDS, IDS + 1, IDS * 0][:count]))
        assert np.array_equal(out.depth[200:400], IDS / 2)
    assert np.array_equal(out.gps_time[400:], IDS * 1.5)


def test_far_strays_cost_the_survey_no_precision(tmp_path, caplog):
    xyz = np.vstack([XYZ, XYZ, [0, 0, 0], [2e7, 2e7, 0]])
    write_scan(scan_from_arrays(xyz), tmp_path / "a.laz")
    out = laspy.read(tmp_path / "a.laz").xyz
    assert out[:400] == pytest.approx(xyz[:400], abs=1e-4)
    assert np.linalg.norm(out[400:] - XYZ[0], axis=1).min() > 100_000
    assert "2 strays" in caplog.text


def test_an_extra_field_with_no_name(tmp_path):
    data = samples.las(tmp_path / "a.las", XYZ, label=IDS).read_bytes()
    (tmp_path / "a.las").write_bytes(data.replace(b"label", bytes(5), 1))
    write_scan(read_scan(tmp_path / "a.las"), tmp_path / "b.laz", {"class_id": IDS})
    scan = read_scan(tmp_path / "b.laz")
    assert np.array_equal(scan.field(scan.field_names[-2]), IDS)


def test_laz_from_before_chunks(tmp_path):
    data = bytearray(samples.las(tmp_path / "a.laz", XYZ, 1, "1.2").read_bytes())
    start = int.from_bytes(data[96:100], "little")
    data[data.index(b"laszip encoded") + 52] = 1  # The kind of compressor: point by point.
    (tmp_path / "a.laz").write_bytes(data[:start] + data[start + 8 : int.from_bytes(data[start : start + 8], "little")])
    assert read_scan(tmp_path / "a.laz").xyz() == pytest.approx(XYZ, abs=1e-6)
