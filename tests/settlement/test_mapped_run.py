import json

from hbim import pipeline


def test_a_mapped_settlement_keeps_its_buildings_and_paths(settled, tmp_path):
    mapped = pipeline.map_run(settled.folder, "uniclass", tmp_path / "mapped")
    for name in ("buildings.geojson", "paths.geojson"):
        before, after = (json.loads((folder / name).read_bytes())["features"] for folder in (settled.folder, mapped))
        assert [each["geometry"] for each in after] == [each["geometry"] for each in before] != []
