import json
from dataclasses import replace

import numpy as np
import pytest
from pyproj import CRS

from hbim.core.cloud import Frame
from hbim.core.shapes import Mesh
from hbim.core.site import Settlement
from hbim.export.cityjson import write_cityjson
from hbim.export.geojson import write_geojson
from hbim.export.terrain import contours
from hbim.export.twin.records import site_record
from tests.export.sites import house


def test_a_terrain_of_nine_square_kilometres_has_contours():
    corners_m = np.array([(0, 0, 5), (3000, 0, 35), (3000, 3000, 35), (0, 3000, 5)], float)
    site = replace(house(), settlement=Settlement(Mesh(corners_m, np.array([(0, 1, 2), (0, 2, 3)]))))
    east_m = {level: np.concatenate(lines_m)[:, 0].mean() for level, lines_m in contours(site, 10)}
    assert east_m == pytest.approx({10: 500, 20: 1500, 30: 2500}, abs=0.1)


def test_the_vertical_crs_reaches_geojson_cityjson_and_the_twin(tmp_path):
    terrain = Mesh(np.array([(0, 0, 0), (9, 0, 3), (0, 9, 0)], float), np.array([(0, 1, 2)]))
    site = house(Frame((400_000.0, 300_000.0, 0.0), CRS("EPSG:27700+5701").to_wkt()))
    site = replace(site, buildings=(), elements=site.elements[-1:], settlement=Settlement(terrain))
    write_geojson(site, tmp_path / "a.geojson", "contours")
    write_cityjson(site, tmp_path / "a.city.json")
    assert json.loads((tmp_path / "a.geojson").read_bytes())["vertical_crs"] == "EPSG:5701"
    assert "EPSG:5701" in json.loads((tmp_path / "a.city.json").read_bytes())["metadata"]["title"]
    assert site_record(site)["vertical_crs"] == "EPSG:5701"
