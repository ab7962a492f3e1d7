"""Scans of simple buildings whose every dimension is known, sampled straight from their faces."""

import numpy as np

from hbim.core.cloud import Cloud, Frame
from hbim.core.shapes import Mesh
from hbim.export.scene import scene_of
from hbim.geometry.triangles import TriangleTree
from hbim.reconstruction import reconstruct
from hbim.taxonomy import concept, concept_named, hub

X, Y, Z = np.eye(3)


class Scan:
    def __init__(self, spacing_m=0.04, seed=0):
        self.spacing_m, self.rng = spacing_m, np.random.default_rng(seed)
        self.xyz_m, self.ids = np.empty((0, 3)), np.empty(0, np.uint16)

    def add(self, key, xyz_m):
        self.xyz_m = np.r_[self.xyz_m, xyz_m + self.rng.normal(0, 0.002, np.shape(xyz_m))]
        self.ids = np.r_[self.ids, np.full(len(xyz_m), concept_named(key).id if key else 0, np.uint16)]
        return self

    def grid(self, width_m, height_m):
        """Jittered coordinates over a rectangle."""
        counts = np.maximum(np.round(np.array([width_m, height_m]) / self.spacing_m), 1).astype(int)
        cells = np.indices(counts).reshape(2, -1).T
        return ((cells + self.rng.uniform(0.1, 0.9, cells.shape)) / counts * (width_m, height_m)).T

    def face(self, key, corner_m, u_m, v_m, holes=()):
        """A parallelogram, without the (u0, v0, u1, v1) holes."""
        sizes_m = np.linalg.norm([u_m, v_m], axis=1)
        u, v = self.grid(*sizes_m)
        keep = np.ones(len(u), bool)
        for u0, v0, u1, v1 in holes:
            keep &= ~((u > u0) & (u < u1) & (v > v0) & (v < v1))
        return self.add(key, (corner_m + np.outer(u / sizes_m[0], u_m) + np.outer(v / sizes_m[1], v_m))[keep])

    def box(self, key, corner_m, *sides_m):
        for k in range(3):
            for far in (0, 1):
                self.face(key, np.array(corner_m) + far * sides_m[k], sides_m[k - 2], sides_m[k - 1])
        return self

    def tube(self, key, foot_m, radius_m, height_m, arc=2 * np.pi, lean=0.0):
        u, z = self.grid(arc * radius_m, height_m)
        return self.add(
            key, foot_m + np.c_[radius_m * np.cos(u / radius_m) + lean * z, radius_m * np.sin(u / radius_m), z]
        )

    def wall(self, start_m, run_m, through_m, height_m, holes=()):
        """Both faces of a free-standing wall, its top and ends, and the reveals of its holes."""
        start_m, along = np.array(start_m, float), run_m / np.linalg.norm(run_m)
        for corner_m in (start_m, start_m + through_m):
            self.face("wall", corner_m, run_m, height_m * Z, holes)
        for u0, v0, u1, v1 in (*holes, (0, 0, np.linalg.norm(run_m), height_m)):
            for u in (u0, u1):
                self.face("wall", start_m + u * along + v0 * Z, through_m, (v1 - v0) * Z)
            for v in (v0, v1)[v0 == 0 :]:
                self.face("wall", start_m + u0 * along + v * Z, through_m, (u1 - u0) * along)
        return self

    def turned(self, degrees):
        c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        self.xyz_m = self.xyz_m @ np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]])
        return self

    def fit(self, origin_m=(0.0, 0.0, 0.0), is_predicted=False, is_certain=False, **options):
        cloud = Cloud(self.xyz_m.astype(np.float32), Frame(origin_m))
        confidence = np.where(is_certain, 1.0, np.full(len(cloud), 0.8)) if is_predicted else None
        return reconstruct(cloud, self.ids, self.ids, hub(), name="Test", confidence=confidence, **options)


def room(scan=None, z_m=0.0, well=()):
    """6 x 4 x 3 m seen from inside, with a 0.9 x 2.1 m door in one wall and a 1.2 x 1 m window in another."""
    scan, base_m = scan or Scan(), z_m * Z
    scan.face("floor", base_m, 6 * X, 4 * Y, well).face("ceiling", base_m + 3 * Z, 6 * X, 4 * Y)
    scan.face("wall", base_m, 6 * X, 3 * Z, [(1, 0, 1.9, 2.1)]).face("door", base_m + X - 0.05 * Y, 0.9 * X, 2.1 * Z)
    scan.face("wall", base_m + 4 * Y, 6 * X, 3 * Z, [(3, 1, 4.2, 2)])
    scan.face("window", (3, 4.08, z_m + 1), 1.2 * X, Z)
    return scan.face("wall", base_m, 4 * Y, 3 * Z).face("wall", base_m + 6 * X, 4 * Y, 3 * Z)


def named(site, key):
    return [element for element in site.elements if concept(element.concept_id).key == key]


def sizes(element, *names):
    return [element.dimensions[name].value for name in names]


def is_faceted(element):
    return all(isinstance(shape, Mesh) for shape in element.shapes)


def distances_m(site, xyz_m):
    mesh = scene_of(site).mesh
    return TriangleTree(mesh.vertices_m, mesh.faces).nearest(np.atleast_2d(xyz_m)).distance_m
