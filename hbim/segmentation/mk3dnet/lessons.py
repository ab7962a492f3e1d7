"""Random labelled views to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.groups import rows_by
from hbim.geometry.rendering import view_axes
from hbim.segmentation.mk3dnet.inputs import picture_of
from hbim.segmentation.mk3dnet.maps import Maps, render
from hbim.segmentation.mk3dnet.surface import Surface
from hbim.segmentation.mk3dnet.views import PAPER_ANGLES_DEG, View, centred_camera, paper_views

Batch = tuple[Floats, Ints]  # (n, h, w, channels) pictures and (n, h, w) class numbers, -1 where there is none.

_BALANCE = 0.1  # A class is looked at in proportion to this power of its size.
_CUT_PIXELS = (200, 60, 20)  # The furthest cuts before the grain looked at, tried in turn until it is in sight.
_COLOURLESS_SHARE = 0.1
_ZOOM = 0.2


@dataclass(frozen=True, slots=True)
class Site:
    """A surface and the class numbers of its grains. With `scenes` of grains, it is viewed as in the paper."""

    surface: Surface
    labels: Ints
    scenes: Sequence[Ints] = ()


class Lessons:
    """Views of labelled grains, those of small classes more often than their share."""

    def __init__(self, sites: Sequence[Site], inputs: tuple[str, ...], size: int) -> None:
        self._inputs, self._size = inputs, size
        groups = [
            (site, number, grains.astype(np.int32))
            for site in sites
            for number, grains in enumerate(rows_by(site.labels))
            if len(grains)
        ]
        numbers, counts = np.array([(number, len(grains)) for _, number, grains in groups]).T
        weights = counts * np.bincount(numbers, counts)[numbers] ** (_BALANCE - 1)
        self._groups, self._chances = groups, weights / weights.sum()

    def batch(self, rng: np.random.Generator, count: int, is_varied: bool = True) -> Batch:
        """`is_varied` mirrors, zooms and tints the views, and now and then takes their colour away."""
        pictures, labels = [], []
        for _ in range(count):
            site, _, grains = self._groups[rng.choice(len(self._groups), p=self._chances)]
            grain = int(rng.choice(grains))
            maps = _of_scene(site, grain, rng) if site.scenes else self._about(site.surface, grain, rng, is_varied)
            inputs = self._inputs
            if is_varied and len(inputs) > 1 and rng.random() < _COLOURLESS_SHARE:
                inputs = tuple(name for name in inputs if name != "colour")
            pictures.append(picture_of(maps, inputs, _tint(rng) if is_varied else None))
            labels.append(np.where(maps.grain >= 0, site.labels[maps.grain], -1))
        return np.stack(pictures), np.stack(labels).astype(np.int64)

    def _about(self, surface: Surface, grain: int, rng: np.random.Generator, is_varied: bool) -> Maps:
        """A view like the planned ones: more or less facing the grain, and cut so that it can be seen."""
        patch, xyz_m = surface.patch_of_facet[surface.facet_of_grain[[grain]]], surface.xyz_m[grain]
        choices = [view_axes(rng.uniform(0, 360), np.degrees(np.arcsin(rng.uniform(-1, 1)))) for _ in range(3)]
        axes, pixel_m = (
            max(choices, key=lambda axes: rng.random() * surface.clarity(patch, axes[2])[0]),
            surface.pixel_m,
        )
        if is_varied:
            axes, pixel_m = axes * [[rng.choice([-1, 1])], [1], [1]], pixel_m * np.exp(rng.uniform(-_ZOOM, _ZOOM))
        for furthest in _CUT_PIXELS:
            ahead = rng.uniform(0.16, 1) * furthest
            spot = centred_camera(axes, xyz_m, pixel_m, 1, ahead * pixel_m, -3 * pixel_m)  # Empty, if in sight.
            if render(surface, View(spot)).grain[0, 0] < 0:
                break
        centre_m = xyz_m + rng.uniform(-0.35, 0.35, 2) * self._size * pixel_m @ axes[:2]
        behind = rng.uniform(20, max(200 - ahead, 40))
        return render(
            surface, View(centred_camera(axes, centre_m, pixel_m, self._size, ahead * pixel_m, behind * pixel_m))
        )


def _of_scene(site: Site, grain: int, rng: np.random.Generator) -> Maps:
    """One of the paper's views of a scene that holds the grain, with the scene turned at random."""
    holders = [scene for scene in site.scenes if scene.take(scene.searchsorted(grain), mode="clip") == grain]
    scenes = holders or site.scenes
    tilt, roll, _ = PAPER_ANGLES_DEG[rng.integers(len(PAPER_ANGLES_DEG))]
    (view,) = paper_views(site.surface, scenes[rng.choice(len(scenes))], [(tilt, roll, rng.uniform(0, 360))])
    return render(site.surface, view)


def _tint(rng: np.random.Generator) -> Floats:
    """Other light and another camera: exposure, white balance, saturation and haze."""
    saturation = np.exp(rng.uniform(-0.4, 0.4))
    gains = np.exp(rng.uniform(-0.4, 0.4) + rng.uniform(-0.1, 0.1, 3))
    mixing = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    return np.column_stack([mixing, np.full(3, rng.uniform(-20, 20))])
