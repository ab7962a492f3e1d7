import numpy as np
import pytest
import shapely

from hbim.core.cloud import Cloud
from hbim.settlement import model_settlement
from hbim.settlement.places import shape_of
from hbim.taxonomy import concept, concept_named, hub

GREY, GREEN = (150, 148, 145), (70, 130, 50)
TRAIL = shapely.LineString([(1, 2), (30, 5), (59, 3)])


def sides(x_m, y_m, heights_m):
    rim_m = shapely.get_coordinates(shapely.box(x_m[0], y_m[0], x_m[1], y_m[1]).segmentize(0.07))
    return np.vstack([np.column_stack([rim_m, np.full(len(rim_m), z_m)]) for z_m in np.arange(*heights_m, 0.07)])


def sheet(x_m, y_m, z_m):
    xy_m = np.mgrid[x_m[0] : x_m[1] : 0.07, y_m[0] : y_m[1] : 0.07].reshape(2, -1).T
    return np.column_stack([xy_m, np.full(len(xy_m), z_m)])


@pytest.fixture(scope="module")
def meadow():
    """A house on a meadow with a line of flagstones, and for each part the concepts that it ends with."""
    rng, grass = np.random.default_rng(0), sheet((0, 60), (0, 24), 0)
    is_flag = shapely.contains_xy(TRAIL.buffer(0.4), *grass[:, :2].T) & (grass[:, 0] % 0.9 < 0.4)
    is_flag |= np.isin((grass[:, :2] // 0.3) @ (1000, 1), rng.integers(0, (200, 80), (150, 2)) @ (1000, 1))
    is_bare = ~shapely.contains_xy(shapely.box(5, 10, 13, 18), *grass[:, :2].T)
    parts = {
        "grass": (grass[is_bare & ~is_flag], GREEN, "ground"),
        "flags": (grass[is_bare & is_flag], GREY, "ground"),
        "roof": (sheet((5, 13), (10, 18), 4), GREY, "roof"),
        "walls": (sides((5, 13), (10, 18), (0, 4)), GREY, "wall"),
        "mossy wall": (sides((7, 9), (9.98, 10), (1, 3)), GREEN, "vegetation"),
        "ivy by the user": (sides((10, 12), (9.98, 10), (1, 3)), GREEN, "vegetation"),
        "patch of floor": (sheet((16, 18), (20, 22), 0), GREEN, "floor"),
        "floor by the user": (sheet((20, 22), (20, 22), 0), GREEN, "floor"),
        "post": (sides((25, 25.3), (20, 20.3), (0.3, 2.5)), GREY, "column"),
        "ruin": (sides((30, 35), (12, 17), (0.2, 1.5)), GREY, "vegetation"),
        "hedge": (sides((40, 45), (12, 17), (0.2, 1.5)), GREEN, "vegetation"),
        "bare shrub": (rng.uniform((50, 12, 0.3), (53, 15, 2.5), (20_000, 3)), GREY, "vegetation"),
    }
    part = np.repeat(list(parts), [len(xyz_m) for xyz_m, _, _ in parts.values()])
    xyz_m = np.vstack([xyz_m for xyz_m, _, _ in parts.values()]) + rng.normal(0, 0.005, (len(part), 3))
    colour = np.vstack([np.tile(np.uint8(rgb), (len(own_m), 1)) for own_m, rgb, _ in parts.values()])
    ids = np.concatenate([np.full(len(own_m), concept_named(key).id, np.uint16) for own_m, _, key in parts.values()])
    return Cloud(xyz_m.astype(np.float32), colour=colour), ids, part


@pytest.fixture(scope="module")
def corrected(meadow):
    cloud, ids, part = meadow
    confidence = np.where(np.char.endswith(part, "by the user"), 1, 0.9)
    return model_settlement(cloud, ids, ids, hub(), name="Meadow", confidence=confidence)


@pytest.mark.parametrize(
    ("name", "key", "least"),
    [
        ("grass", "ground", 1),
        ("roof", "roof", 1),
        ("walls", "wall", 1),
        ("mossy wall", "wall", 0.95),
        ("patch of floor", "ground", 1),
        ("post", "other", 1),
        ("ruin", "boundary_wall", 0.95),
        ("hedge", "vegetation", 1),
        ("bare shrub", "vegetation", 0.9),
        ("ivy by the user", "vegetation", 1),
        ("floor by the user", "floor", 1),
    ],
)
def test_points_take_the_class_that_explains_them(meadow, corrected, name, key, least):
    assert np.mean(corrected.class_ids[meadow[2] == name] == concept_named(key).id) >= least


def test_the_site_counts_and_models_the_corrected_labels(corrected):
    assert corrected.site.points == dict(zip(*np.unique(corrected.class_ids, return_counts=True)))
    assert "boundary_wall" in {concept(each.concept_id).key for each in corrected.site.elements}


def test_given_labels_are_not_corrected(meadow):
    cloud, ids, _ = meadow
    assert np.array_equal(model_settlement(cloud, ids, ids, hub(), name="Meadow").class_ids, ids)


def test_flagstones_in_a_line_are_a_path_and_scattered_stones_are_not(corrected):
    paths = shapely.union_all([shape_of(each) for each in corrected.site.settlement.sections])
    assert TRAIL.intersection(paths).length > 0.9 * TRAIL.length
    assert paths.difference(TRAIL.buffer(1.2)).area < 0.1 * paths.area


def test_from_the_air_a_broad_flat_roof_is_not_ground_but_a_terrace_on_a_hillside_is():
    xy_m = np.random.default_rng(0).uniform(0, (120, 60), (50_000, 2))
    is_roof = shapely.contains_xy(shapely.box(8, 15, 38, 45), *xy_m.T)
    z_m = 6.0 * is_roof + np.select([xy_m[:, 0] > 100, xy_m[:, 0] > 80], [4.0, 3.0])
    ids = np.full(len(z_m), concept_named("ground").id, np.uint16)
    cloud = Cloud(np.column_stack([xy_m, z_m]).astype(np.float32))
    found = model_settlement(cloud, ids, ids, hub(), name="Town", confidence=np.full(len(ids), 0.9))
    assert sum(shape_of(each).area for each in found.site.buildings) == pytest.approx(900, rel=0.05)
    assert np.mean((found.class_ids != ids) == is_roof) > 0.995
