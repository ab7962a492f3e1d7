import json

import pytest
from pyproj import Transformer

from hbim import pipeline
from hbim.clouds import scan_from_arrays, write_scan
from hbim.settlement import SettlementOptions
from tests.settlement import village


@pytest.fixture(scope="session")
def village_scan(tmp_path_factory):
    path = tmp_path_factory.mktemp("village") / "village.laz"
    xyz_m, labels = village.scan()
    write_scan(scan_from_arrays(xyz_m + village.PLACE_M, fields={"label": labels}, crs="EPSG:32648"), path)
    return path


@pytest.fixture(scope="session")
def settled(village_scan):
    """The village's run, with a spot in degrees on the tower and one on the square."""
    to_globe = Transformer.from_crs(32648, 4326, always_xy=True)
    features = [
        {
            "type": "Feature",
            "properties": {"Name": name, "History": history},
            "geometry": {"type": "Point", "coordinates": to_globe.transform(*village.PLACE_M[:2] + xy_m)},
        }
        for name, history, xy_m in (("碉楼", 'Built <b>"early"</b>', (23, -5)), ("Market", "", (62, -2)))
    ]
    spots = village_scan.with_name("spots.geojson")
    spots.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    options = SettlementOptions(spots=spots)
    return pipeline.run(village_scan, spots.parent / "run", taxonomy="taoping", label_field="label", settlement=options)
