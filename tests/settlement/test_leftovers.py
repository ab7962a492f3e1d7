import shutil

from hbim import pipeline
from hbim.clouds import scan_from_arrays
from tests.reconstruction.scenes import Scan, room


def test_a_building_run_removes_only_the_settlements_unchanged_files(settled, tmp_path, caplog):
    folder = shutil.copytree(settled.folder, tmp_path / "run")
    shutil.copy(pipeline.export(folder, folder / "village.city.json"), folder / "backup.city.json")
    with (folder / "paths.geojson").open("a") as edited:
        edited.write("\n")
    scan = room(Scan(0.1))
    pipeline.run(scan_from_arrays(scan.xyz_m, fields={"label": scan.ids}), folder, label_field="label", kind="building")
    assert {path.name for path in folder.glob("*json")} == {
        "site.json",
        "run.json",
        "paths.geojson",
        "backup.city.json",
    }
    assert "so are kept: paths.geojson." in caplog.text
