"""MK3DNet without a network: the ceiling that its views set, and the speed of rendering, lifting and filling."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.harness import DATA, Figure, best_seconds
from hbim.clouds import read_scan
from hbim.core.arrays import Floats, Ints
from hbim.core.threads import thread_map
from hbim.geometry.rendering import Camera, Seen, draw_points
from hbim.segmentation.mk3dnet.lifting import VOTERS, Votes
from hbim.segmentation.mk3dnet.maps import render
from hbim.segmentation.mk3dnet.surface import Surface
from hbim.segmentation.mk3dnet.views import paper_views, plan_views
from hbim.segmentation.scoring import count_pairs, score
from hbim.taxonomy import load_taxonomy

CEILINGS = {"generated/courtyard": 95, "real/farm": 90}

Masks = list[tuple[Ints, Ints]]  # Each view's grains and class ids.


def sort_and_scatter(camera: Camera, xyz_m: Floats) -> Seen:
    """`draw_points` by numpy: write the points in view from far to near, so that the nearest is written last."""
    to_pixels = camera.projection().astype(np.float32)
    column, row, near_m = to_pixels[:, :3] @ xyz_m.T + to_pixels[:, 3:]
    is_framed = (column >= 0) & (column < camera.width) & (row >= 0) & (row < camera.height)
    order = np.flatnonzero(is_framed & (near_m >= camera.back_m) & (near_m <= camera.front_m))
    order = order[np.argsort(near_m[order])]
    index = np.full((camera.height, camera.width), -1)
    index[row[order].astype(np.intp), column[order].astype(np.intp)] = order
    return Seen(index, np.where(index >= 0, near_m[index], -np.inf))


def true_masks(surface: Surface, preset: str, class_ids: Ints) -> Masks:
    """Unlabelled points show as class 0 and vote for it, so filling does not get them for nothing."""
    drawn = (render(surface, view) for view in plan_views(surface, preset))
    return [(maps.grain.astype(np.int32), maps.of_points(class_ids)) for maps in drawn]


def lift_and_fill(surface: Surface, masks: Masks, classes: int) -> tuple[Ints, float]:
    """Each point's class id, and the percentage of grains that a view showed."""
    votes = Votes(surface, classes)
    for grains, labels in masks:
        votes.add_labels(grains, labels)
    shares, is_seen = votes.filled()
    return shares.argmax(axis=1)[surface.grain_of_point], 100 * is_seen.mean()


def lift_and_fill_by_sklearn(surface: Surface, masks: Masks, classes: int) -> Ints:
    """The same votes summed by numpy, and then a k-d tree on all cores."""
    sums = np.zeros((len(surface), classes), np.float32)
    for grains, labels in masks:
        np.add.at(sums.reshape(-1), (grains * classes + labels)[grains >= 0], np.float32(1))
    labels = sums.argmax(axis=1)
    is_seen, voters = sums[np.arange(len(sums)), labels] > 0, KNeighborsClassifier(VOTERS, n_jobs=-1)
    labels[~is_seen] = voters.fit(surface.xyz_m[is_seen], labels[is_seen]).predict(surface.xyz_m[~is_seen])
    return labels[surface.grain_of_point]


def rendering(name: str, surface: Surface) -> Figure:
    cameras = [view.camera for view in paper_views(surface, np.arange(len(surface)))]
    agreement = np.equal(*(draw(cameras[0], surface.xyz_m).index for draw in (draw_points, sort_and_scatter))).mean()
    ours_s = best_seconds(lambda: thread_map(lambda camera: draw_points(camera, surface.xyz_m), cameras))
    numpy_s = best_seconds(lambda: thread_map(lambda camera: sort_and_scatter(camera, surface.xyz_m), cameras))
    detail = f"24 views of 512 px, on all cores: {ours_s:.2f} s and {numpy_s:.2f} s; {agreement:.2%} of pixels agree"
    return Figure(f"{name}: rendering, times as fast as numpy", numpy_s / ours_s, 10, detail=detail)


def of_set(name: str, least: float) -> Iterator[Figure]:
    scan, taxonomy = read_scan(DATA / name / "test.laz"), load_taxonomy(DATA / name / "classes.csv")
    surface, true_ids = Surface(scan.cloud()), scan.labels("label", taxonomy)
    count = int(true_ids.max()) + 1

    def miou(class_ids: Ints) -> float:
        return score(count_pairs(true_ids, class_ids.astype(np.uint16), taxonomy), taxonomy).miou or 0.0

    for preset, title in (("paper", "the paper's 24 views of each scene"), ("default", "default views")):
        masks = true_masks(surface, preset, true_ids)
        class_ids, seen = lift_and_fill(surface, masks, count)
        detail = f"{len(masks)} views show {seen:.1f}% of the grains"
        yield Figure(
            f"{name}, {title}: ceiling mIoU", miou(class_ids), least if preset == "default" else None, None, detail
        )
    whole = [render(surface, view) for view in paper_views(surface, np.arange(len(surface)))]
    class_ids, seen = lift_and_fill(surface, [(maps.grain, maps.of_points(true_ids)) for maps in whole], count)
    yield Figure(f"{name}, 24 views of the whole site: ceiling mIoU", miou(class_ids), detail=f"{seen:.1f}% shown")

    yield rendering(name, surface)
    ours_s = best_seconds(lambda: lift_and_fill(surface, masks, count))
    sklearn_s = best_seconds(lambda: lift_and_fill_by_sklearn(surface, masks, count))
    detail = f"default views, both on all cores: {ours_s:.2f} s and {sklearn_s:.2f} s"
    yield Figure(f"{name}: lifting and filling, times as fast as scikit-learn", sklearn_s / ours_s, 5, detail=detail)


def figures(scratch: Path) -> Iterator[Figure]:
    for name, least in CEILINGS.items():
        yield from of_set(name, least)
