"""One room, delivered in every way that surveyors deliver it, gives the same labels and elements."""

from collections import Counter

import laspy
import numpy as np
import pytest

from hbim.clouds import ReadOptions
from hbim.core.errors import HbimError
from hbim.geometry.solids import mesh_of
from hbim.pipeline import run
from hbim.taxonomy import concept
from tests.clouds import samples

MAP = np.array([500_000.0, 5_600_000.0, 0.0])
FOOT_M, US_FOOT_M = 0.3048, 1200 / 3937
Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
PARTS = {"wall": 4, "floor": 1, "ceiling": 1, "door": 1, "window": 1}


def closed_room():
    """6 x 4 x 3 m at 2 cm, with a door leaf and a window pane set back in their openings."""
    xyz, colour, label = samples.room(openings=False)
    x, y, z = xyz.T
    is_door = (y < 0.01) & (abs(x - 1.5) < 0.45) & (z < 2.1) & (label == 1)
    is_window = (y > 3.99) & (abs(x - 4) < 0.6) & (abs(z - 1.5) < 0.6) & (label == 1)
    xyz[:, 1] += 0.1 * is_window - 0.08 * is_door
    label[is_door], label[is_window] = 7, 8
    colour[is_door], colour[is_window] = colour[is_door] // (2, 3, 4), colour[is_window] // (3, 2, 1)
    return xyz.round(3), colour, label


XYZ, COLOUR, LABEL = closed_room()


def laz(path, xyz=XYZ, colour=COLOUR, depth=257, **more):
    colour = np.resize(colour, (len(xyz), 3)) * np.uint16(depth)
    return samples.las(path.with_suffix(".laz"), xyz, **dict(zip(("red", "green", "blue"), colour.T)), **more)


def rows(xyz=XYZ, colour=COLOUR, **middle):
    colour = np.resize(colour, (len(xyz), 3))
    return samples.table(**dict(zip("xyz", xyz.T)), **middle, **dict(zip(("red", "green", "blue"), colour.T)))


def saved(path, suffix, data):
    path.with_suffix(suffix).write_bytes(data)
    return path.with_suffix(suffix)


def e57(path):
    local = (XYZ - (3, 2, 1.5)) @ samples.turn(90)
    channels = dict(zip(("colorRed", "colorGreen", "colorBlue"), COLOUR.T * np.uint16(257)))
    pose = {"rotation": (0.5**0.5, 0, 0, 0.5**0.5), "translation": (3, 2, 1.5)}
    return samples.e57(path.with_name("Kirche Süd.e57"), (samples.cartesian(local) | channels, pose))


def with_more(path, more):
    return saved(path, ".ply", samples.ply(rows(np.vstack([XYZ, more]))))


INTENSITY = np.full(len(XYZ), 0.5)
ISOLATED = [(3 + 7 * np.cos(turn), 2 + 7 * np.sin(turn), 1) for turn in np.arange(10) * 0.62]
# Each case makes its file. The room's own points come first, then any others.
CASES = {
    "LAS 1.2 with 8-bit colour": lambda path: laz(path, depth=1, point_format=3, version="1.2"),
    "posed E57 with 16-bit colour": e57,
    "PLY with 16-bit colour": lambda path: saved(path, ".ply", samples.ply(rows(colour=COLOUR * np.uint16(256)))),
    "PCD with float colour": lambda path: saved(path, ".pcd", samples.pcd(rows(XYZ.astype("f4"), COLOUR / 255))),
    "PTS": lambda path: saved(path, ".pts", f"{len(XYZ)}\n{samples.text_rows(rows(i=INTENSITY))}".encode()),
    "PTX": lambda path: saved(path, ".ptx", samples.ptx(rows(XYZ - 1, i=INTENSITY), position=(1, 1, 1))),
    "decimal commas": lambda path: saved(path, ".csv", samples.text_rows(rows(), ";").replace(".", ",").encode()),
    "map coordinates": lambda path: laz(path, XYZ + MAP, crs="EPSG:32632"),
    "lifted": lambda path: laz(path, XYZ + np.array([0, 0, 300])),
    "feet": lambda path: laz(path, XYZ / FOOT_M, crs="EPSG:2222"),
    "feet in height": lambda path: laz(path, XYZ / (1, 1, US_FOOT_M), crs="EPSG:26910+6360"),
    "millimetres": lambda path: laz(path, XYZ * 1000, scale=1),
    "no scale": lambda path: laz(path, XYZ / 4, scale=0.00025),
    "y up": lambda path: laz(path, XYZ @ Y_UP),
    "strays": lambda path: with_more(path, [(0, 0, -5e5), (2e7, 0, 0), (0, 2e7, 0)]),
    "invalid points": lambda path: with_more(path, np.full((10, 3), (1, 1, np.nan))),
    "duplicates": lambda path: with_more(path, np.vstack([XYZ, XYZ[[7] * 1000]])),
    "isolated points": lambda path: with_more(path, ISOLATED),
}
OPTIONS = {"millimetres": {"units": "mm"}, "no scale": {"units": "4"}, "y up": {"up": "y"}}
SHIFTS_M = {"map coordinates": MAP, "lifted": (0, 0, 300)}


def boxes_m(site, shift_m=(0, 0, 0), rotation=None):
    """Each element's kind and its box in the room's own coordinates."""
    boxes = []
    for element in site.elements:
        corners_m = mesh_of(element.shapes).vertices_m + np.subtract(site.frame.origin_m, shift_m)
        corners_m = corners_m if rotation is None else corners_m @ rotation
        boxes.append((concept(element.concept_id).key, np.array([corners_m.min(axis=0), corners_m.max(axis=0)])))
    return boxes


def assert_same_elements(boxes, expected, within_m=0.05):
    assert Counter(kind for kind, _ in boxes) == Counter(kind for kind, _ in expected)
    for kind, box_m in expected:
        assert min(np.abs(other_m - box_m).max() for other, other_m in boxes if other == kind) < within_m, kind


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    return run(laz(folder / "room"), folder / "out")


def test_the_reference_is_a_room(reference):
    kinds = Counter(kind for kind, _ in boxes_m(reference.site))
    assert (kinds["wall"], kinds["floor"], kinds["ceiling"]) == (4, 1, 1)
    assert (reference.labels.class_ids == LABEL).mean() > 0.9


@pytest.mark.parametrize("case", CASES)
def test_the_same_labels_and_elements(tmp_path, reference, case):
    path = CASES[case](tmp_path / "room")
    done = run(path, tmp_path / "out", options=ReadOptions(**OPTIONS.get(case, {})))
    out = laspy.read(done.folder / "labelled.laz")
    more = {"strays": 3, "duplicates": len(XYZ) + 1000, "isolated points": 10}.get(case, 0)
    assert len(out) == len(XYZ) + more
    assert np.isfinite(out.confidence).all()
    assert (out.class_id[: len(XYZ)] == reference.labels.class_ids).mean() >= 0.95
    assert_same_elements(boxes_m(done.site, SHIFTS_M.get(case, (0, 0, 0))), boxes_m(reference.site))
    # The points come back where they were, in their own units.
    assert np.abs(out.xyz[: len(XYZ)] - (laspy.read(path).xyz if path.suffix == ".laz" else XYZ)).max() < 0.001
    (storey,) = done.site.buildings[0].storeys
    floor_m = storey.elevation_m + done.site.frame.origin_m[2]
    assert floor_m == pytest.approx(SHIFTS_M.get(case, (0, 0, 0))[2], abs=0.02)
    if case == "duplicates":
        assert np.array_equal(out.class_id[: len(XYZ)], out.class_id[len(XYZ) : 2 * len(XYZ)])
    if case == "strays":
        assert any("3 " in note and "stray" in note for note in done.site.notes)


@pytest.mark.parametrize("case", OPTIONS)
def test_what_is_implausible_stops_before_the_work_with_its_option(tmp_path, case):
    with pytest.raises(HbimError, match=f"--{next(iter(OPTIONS[case]))}"):
        run(CASES[case](tmp_path / "room"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_turned_room_gives_turned_elements_and_a_skew_wall_stays_skew(tmp_path):
    skewed = XYZ.copy()
    skewed[:, 0] *= 1 + np.tan(np.radians(5)) * XYZ[:, 1] / 6
    square = run(laz(tmp_path / "square", skewed), tmp_path / "square")
    turned = run(laz(tmp_path / "turned", skewed @ samples.turn(27).T), tmp_path / "turned")
    assert (turned.labels.class_ids == square.labels.class_ids).mean() >= 0.95
    assert_same_elements(boxes_m(turned.site, rotation=samples.turn(27)), boxes_m(square.site), within_m=0.1)
    walls = [element for element in turned.site.elements if concept(element.concept_id).key == "wall"]
    runs = [wall.axis_m[-1] - wall.axis_m[0] for wall in walls]
    assert sorted(np.degrees(np.arctan2(y, x)) % 180 for x, y, _ in runs) == pytest.approx([27, 27, 112, 117], abs=0.5)


def test_one_file_for_each_class_gives_every_part(tmp_path):
    (tmp_path / "classes").mkdir()
    for class_id in np.unique(LABEL):
        laz(tmp_path / "classes" / concept(int(class_id)).key, XYZ[class_id == LABEL], COLOUR[class_id == LABEL])
    done = run(tmp_path / "classes", tmp_path / "out", label_field="filename")
    assert Counter(kind for kind, _ in boxes_m(done.site)) == PARTS


def test_two_stations_are_reported_or_stopped(tmp_path):
    def stations(gap_m):
        first = laz(tmp_path / "a", XYZ[::2], label=LABEL[::2])
        return [first, laz(tmp_path / "b", XYZ[1::2] + np.array([gap_m, 0, 0]), label=LABEL[1::2])]

    done = run(stations(0.01), tmp_path / "out", label_field="label")
    assert Counter(kind for kind, _ in boxes_m(done.site)) == PARTS
    assert any("10 mm apart" in note for note in done.site.notes)
    with pytest.raises(HbimError, match="150 mm apart"):
        run(stations(0.15), tmp_path / "doubled", label_field="label")
