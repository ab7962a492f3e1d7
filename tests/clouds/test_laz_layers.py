"""The spliced file against laspy's reading of it."""

import laspy
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from laspy.vlrs.vlrlist import VLRList
from pyproj import CRS

from hbim.clouds import read_scan
from hbim.clouds.laz_layers import LayeredLaz, NotLayered
from hbim.core.errors import HbimError
from hbim.pipeline.mapping import map_scan
from hbim.taxonomy import hub, load_taxonomy, map_ids


def written(path, count=500, point_format=7, fields=(("label", "u1"),), channels=1, seed=0):
    rng = np.random.default_rng(seed)
    las = laspy.LasData(laspy.LasHeader(point_format=point_format, version="1.4"))
    las.header.add_crs(CRS("EPSG:27700"))
    las.add_extra_dims([laspy.ExtraBytesParams(*field) for field in fields])
    las.x, las.y, las.z = rng.uniform(0, 99, (3, count))
    las.gps_time, las.intensity, las.scanner_channel = (
        rng.random(count),
        *rng.integers(0, [[999], [channels]], (2, count)),
    )
    for name in ("red", "nir", *dict(fields)):
        if name in las.point_format.dimension_names:
            las[name] = rng.integers(0, 16, count)
    las.evlrs = VLRList([laspy.VLR("survey", 7, "notes", b"kept")])
    las.write(path)
    return laspy.read(path)


@settings(max_examples=12)
@given(
    st.integers(1, 900),
    st.sampled_from([6, 7, 8]),
    st.permutations([("label", "u2"), ("class_id", "u2"), ("confidence", "f4")]),
    st.booleans(),
)
@example(100_001, 7, [("label", "u1"), ("instance", "u4")], False)
def test_only_class_id_changes(tmp_path_factory, count, point_format, fields, is_constant):
    folder = tmp_path_factory.mktemp("laz")
    before = written(folder / "in.laz", count, point_format, fields, seed=count)
    layered, arch = LayeredLaz(folder / "in.laz"), load_taxonomy("arch")
    assert layered.labels("label", hub()).tolist() == before.label.tolist()
    class_ids = np.full(count, 65535, np.uint16) if is_constant else map_ids(before.label, hub(), arch, warn=False)
    layered.write(folder / "out.laz", class_ids, arch)
    after = laspy.read(folder / "out.laz")
    assert after.class_id.tolist() == class_ids.tolist()
    for name in set(before.point_format.dimension_names) - {"class_id"}:
        assert np.array_equal(after[name], before[name]), name
    assert (after.header.parse_crs().to_epsg(), after.evlrs[0].record_data) == (27700, b"kept")
    assert read_scan(folder / "out.laz").taxonomy == arch == LayeredLaz(folder / "out.laz").taxonomy


@pytest.mark.parametrize("unusual", [{"channels": 3}, {"fields": [("label", "f4")]}, {"fields": [("Label", "u1")]}])
def test_other_files_take_the_general_way(tmp_path, unusual):
    before = written(tmp_path / "in.laz", **unusual)
    with pytest.raises(NotLayered):
        LayeredLaz(tmp_path / "in.laz").labels("label", hub())
    after = laspy.read(map_scan(tmp_path / "in.laz", "heritage", "heritage", tmp_path / "out.laz"))
    assert after.class_id.tolist() == before[next(before.point_format.extra_dimension_names)].tolist()


@pytest.mark.parametrize("share", [0.0, 0.01, 0.1, 0.6, 0.99])
def test_a_truncated_file_is_an_error(tmp_path, share):
    written(tmp_path / "in.laz")
    data = (tmp_path / "in.laz").read_bytes()
    (tmp_path / "in.laz").write_bytes(data[: int(share * len(data))])
    with pytest.raises(HbimError, match=r"in\.laz"):
        map_scan(tmp_path / "in.laz", "heritage", "arch", tmp_path / "out.laz")
    assert not (tmp_path / "out.laz").exists()


def test_a_plain_file_is_not_passed_off_as_copc(tmp_path):
    written(tmp_path / "in.laz")
    with pytest.raises(HbimError, match="COPC"):
        map_scan(tmp_path / "in.laz", "heritage", "arch", tmp_path / "out.copc.laz")
