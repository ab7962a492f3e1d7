import numpy as np
import pytest

from hbim.clouds import scan_from_arrays, write_scan
from hbim.core.cloud import Frame
from hbim.export.ifc import write_ifc
from hbim.export.rdf import write_graph
from hbim.export.site_file import write_site
from hbim.taxonomy import load_taxonomy
from hbim.taxonomy.sites import map_site
from tests.export.sites import house, scanned

ORIGIN_M = (400_000.0, 300_000.0, 100.0)


@pytest.fixture(scope="session")
def site():
    """The house on the British grid, under Uniclass."""
    from pyproj import CRS

    return map_site(house(Frame(ORIGIN_M, CRS("EPSG:27700").to_wkt())), load_taxonomy("uniclass"))


@pytest.fixture
def run(site, tmp_path):
    """The folder that `hbim run` would leave."""
    folder = tmp_path / "run"
    write_site(site, folder / "site.json")
    write_ifc(site, folder / "model.ifc")
    write_graph(site, folder / "graph.ttl")
    cloud, rows = scanned(site, per_m2=20)
    fields = {
        "class_id": np.array([element.class_id for element in site.elements], np.uint16)[rows],
        "concept_id": np.array([element.concept_id for element in site.elements], np.uint16)[rows],
        "element_id": (rows + 1).astype(np.uint32),
    }
    write_scan(scan_from_arrays(cloud.xyz_m + np.array(ORIGIN_M), crs="EPSG:27700"), folder / "labelled.laz", fields)
    return folder
