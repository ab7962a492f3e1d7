import numpy as np
import pytest

from hbim import pipeline
from hbim.clouds import scan_from_arrays, write_scan

WALL, FLOOR, COLUMN, GROUND = 1, 2, 5, 12
HUTS = 6


def _sheet(rng, corner, along, across, per_m2):
    count = round(per_m2 * np.linalg.norm(np.cross(along, across)))
    return corner + rng.random((count, 2)) @ np.array([along, across], float)


def huts(seed, per_m2=220):
    """A row of roofless huts, each with four walls, a floor and a pillar, on one long field."""
    rng, parts = np.random.default_rng(seed), []
    for hut in range(HUTS):
        at = np.array([12.0 * hut + 3, 3, 0])
        parts += [(_sheet(rng, np.add(at, (0, y, 0)), (5, 0, 0), (0, 0, 3), per_m2), WALL) for y in (0, 4)]
        parts += [(_sheet(rng, np.add(at, (x, 0, 0)), (0, 4, 0), (0, 0, 3), per_m2), WALL) for x in (0, 5)]
        parts.append((_sheet(rng, np.add(at, (0, 0, 0)), (5, 0, 0), (0, 4, 0), per_m2), FLOOR))
        angle, height = rng.random((2, 4 * per_m2)) * [[2 * np.pi], [2.6]]
        parts.append(
            (np.add(at, (2.5, 2, 0)) + np.column_stack([0.25 * np.cos(angle), 0.25 * np.sin(angle), height]), COLUMN)
        )
    field = _sheet(rng, (0, 0, 0), (12 * HUTS, 0, 0), (0, 10, 0), per_m2 / 2)
    parts.append((field[(np.abs(field[:, 0] % 12 - 5.5) > 2.5) | (np.abs(field[:, 1] - 5) > 2)], GROUND))
    xyz = np.vstack([xyz for xyz, _ in parts])
    labels = np.repeat([label for _, label in parts], [len(xyz) for xyz, _ in parts]).astype(np.uint8)
    order = rng.permutation(len(xyz))
    return (xyz + rng.normal(0, 0.002, xyz.shape))[order] + (400_000, 200_000, 50), labels[order]


def written(path, seed, **options):
    xyz, labels = huts(seed, **options)
    write_scan(scan_from_arrays(xyz, fields={"label": labels}, crs="EPSG:27700"), path)
    return path


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr("hbim.segmentation.forest.tier_training._TREES", 10)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A scan of about 170,000 points in no order, with its true labels."""
    return written(tmp_path_factory.mktemp("scale") / "huts.laz", 1)


@pytest.fixture(scope="session")
def model(site):
    path = site.with_name("huts.hbim")
    pipeline.train(written(site.with_name("train.laz"), 2), path, label_field="label", preset="fast")
    return path
