import numpy as np
import pytest

from hbim.clouds import read_scan, scan_from_arrays, write_scan
from hbim.core.errors import HbimError
from hbim.taxonomy import load_taxonomy
from tests.clouds import samples

HUB = load_taxonomy("heritage")


def labels_of(values, taxonomy=HUB):
    return scan_from_arrays(np.eye(3), fields={"label": np.array(values)}).labels("label", taxonomy).tolist()


def test_whole_floats_are_ids_and_nan_is_unlabelled():
    assert labels_of([1.0, np.nan, 14.0]) == [1, 0, 14]
    assert labels_of(np.float32([0, np.nan, 2]), load_taxonomy("arch")) == [0, 65535, 2]
    assert labels_of(["Wall", "", "roof"]) == [1, 0, 4]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([1, 2.5, 3], r"fractions, such as 2\.5"),
        ([1, -1, 3], "holds -1"),
        ([1, 65537, 3], "65537"),
        ([1, 9073, 3], "9073"),
    ],
)
def test_what_is_no_class_is_named(values, cause):
    with pytest.raises(HbimError, match=cause):
        labels_of(values)


@pytest.mark.parametrize("name", ["label", "Label", "scalar_label", "scalar_Scalar_field", "Scalar field"])
def test_a_field_is_found_under_an_editors_names(tmp_path, name):
    rows = samples.table(**dict(zip("xyz", np.eye(3))), **{name: np.float32([1, 2, 3])})
    (tmp_path / "a.ply").write_bytes(samples.ply(rows))
    (tmp_path / "a.txt").write_text(f"//X Y Z {name}\n{samples.text_rows(rows)}")
    for path in tmp_path.iterdir():
        assert read_scan(path).labels("label", HUB).tolist() == [1, 2, 3]
        assert read_scan(path).labels(name, HUB).tolist() == [1, 2, 3]


def test_a_missing_field_shows_the_fields(tmp_path):
    scan = read_scan(samples.las(tmp_path / "wall.laz", np.eye(3), kind=np.uint8([1, 2, 3])))
    with pytest.raises(HbimError, match=r"no field 'label'.*classification.*kind.*--label-field"):
        scan.labels("label", HUB)


def test_one_file_for_each_class(tmp_path):
    for count, name in enumerate(("03 Roof.ply", "floor.laz", "unlabelled.txt", "wall_2.txt"), 1):
        write_scan(scan_from_arrays(np.full((count, 3), 1.5)), tmp_path / name)
    (tmp_path / "notes.txt").write_text("Cut by hand from the 2024 survey.\n")
    for field in ("filename", "label"):
        assert read_scan(tmp_path).labels(field, HUB).tolist() == [4, 2, 2, 0, 0, 0, 1, 1, 1, 1]
    write_scan(scan_from_arrays(np.eye(3)), tmp_path / "qqq.ply")
    with pytest.raises(HbimError, match=r"qqq\.ply is not named after a class"):
        read_scan(tmp_path).labels("filename", HUB)


def test_a_file_without_the_field_is_unlabelled(tmp_path, caplog):
    write_scan(scan_from_arrays(np.eye(3), fields={"label": [0, 1, 2]}), tmp_path / "a.laz")
    write_scan(scan_from_arrays(np.eye(3)), tmp_path / "b.laz")
    assert read_scan(tmp_path).labels("label", load_taxonomy("arch")).tolist() == [0, 1, 2, 65535, 65535, 65535]
    assert "b.laz has no field" in caplog.text


def test_a_labelled_file_carries_its_taxonomy_until_its_ids_are_replaced(tmp_path):
    scan = read_scan(samples.las(tmp_path / "a.las", np.eye(3), 3, "1.2"))
    ids = {"class_id": np.uint16([1, 2, 3])}
    for number, taxonomy in enumerate((HUB, load_taxonomy("arch"), None)):
        write_scan(scan, tmp_path / f"{number}.laz", ids, taxonomy=taxonomy)
        write_scan(read_scan(tmp_path / f"{number}.laz"), tmp_path / f"{number}.las")
        scan = read_scan(tmp_path / f"{number}.las")
        assert (scan.taxonomy and scan.taxonomy.classes) == (taxonomy and taxonomy.classes)
