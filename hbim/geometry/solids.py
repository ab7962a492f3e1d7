"""The one place where shapes become meshes."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np
from manifold3d import Manifold, Mesh64, OpType, triangulate

from hbim.core.arrays import Floats, Ints
from hbim.core.shapes import Cylinder, Extrusion, Mesh, Placement, Shape

CYLINDER_SIDES = 24


def mesh_of(shapes: Iterable[Shape], voids: Sequence[Shape] = ()) -> Mesh:
    """The shapes as one mesh, a closed shell or more for each, with the voids cut out of them."""
    meshes = [_mesh(shape) for shape in shapes]
    cutters = [_mesh(void) for void in voids]
    return joined([_cut(mesh, [cutter for cutter in cutters if _boxes_meet(mesh, cutter)]) for mesh in meshes])


def fused(shapes: Sequence[Shape], voids: Sequence[Shape] = ()) -> Mesh:
    """As `mesh_of`, but without the surfaces that one shape buries in another, so that areas and volumes are true."""
    if len(shapes) == 1:
        return mesh_of(shapes, voids)
    whole = Manifold.batch_boolean([to_manifold(_mesh(shape)) for shape in shapes], OpType.Add)
    return from_manifold(
        Manifold.batch_boolean([whole, *(to_manifold(_mesh(void)) for void in voids)], OpType.Subtract)
    )


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """Several meshes in one pair of arrays."""
    if not meshes:
        return Mesh(np.empty((0, 3)), np.empty((0, 3), np.int64))
    starts = accumulate((len(mesh.vertices_m) for mesh in meshes), initial=0)
    faces = [mesh.faces + np.int64(start) for mesh, start in zip(meshes, starts)]
    return Mesh(np.concatenate([mesh.vertices_m for mesh in meshes]), np.concatenate(faces))


def axes_of(placement: Placement) -> Floats:
    """The placement's x, y and z axes as rows."""
    (a, b, c), (d, e, f) = placement.z_axis, placement.x_axis
    return np.array([placement.x_axis, (b * f - c * e, c * d - a * f, a * e - b * d), placement.z_axis], float)


def to_site(placement: Placement, local_m: Floats) -> Floats:
    """(n, 3) points of the placement's frame in the site's."""
    return local_m @ axes_of(placement) + placement.origin_m


def to_local(placement: Placement, site_m: Floats) -> Floats:
    """(n, 3) points of the site's frame in the placement's."""
    return (site_m - np.array(placement.origin_m)) @ axes_of(placement).T


def triangle_areas_m2(mesh: Mesh) -> Floats:
    """The area of each triangle."""
    a, b, c = mesh.vertices_m[mesh.faces.T]
    (ux, uy, uz), (vx, vy, vz) = (b - a).T, (c - a).T
    return np.sqrt((uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2) / 2


def volume_m3(mesh: Mesh) -> float:
    """The enclosed volume, negative if the mesh is wound inwards."""
    if len(mesh.faces) == 0:
        return 0.0
    a, b, c = mesh.vertices_m[mesh.faces.T] - mesh.vertices_m[0]
    return float((np.cross(a, b) * c).sum() / 6)


def ring_area_m2(ring_m: Floats) -> float:
    """The area inside an (n, 2) ring, negative if it runs clockwise."""
    x, y = (ring_m - ring_m[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def to_manifold(mesh: Mesh) -> Manifold:
    """The mesh as a solid for Boolean operations."""
    return Manifold(
        Mesh64(np.array(mesh.vertices_m, np.float64, order="C"), np.array(mesh.faces, np.uint64, order="C"))
    )


def from_manifold(solid: Manifold) -> Mesh:
    """The solid as a mesh."""
    mesh = solid.to_mesh64()
    return Mesh(np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts, np.int64))


def _mesh(shape: Shape) -> Mesh:
    if isinstance(shape, Mesh):
        return shape
    if isinstance(shape, Cylinder):
        angles = np.linspace(0, 2 * np.pi, CYLINDER_SIDES, endpoint=False)
        circle_m = shape.radius_m * np.column_stack([np.cos(angles), np.sin(angles)])
        shape = Extrusion(shape.placement, circle_m, shape.depth_m)
    rings = tuple(np.asarray(ring, np.float64).tobytes() for ring in (shape.outline_m, *shape.holes_m))
    return _prism(shape.placement, rings, float(shape.depth_m), tuple(shape.clips))


@lru_cache(8192)  # A run meshes each shape to measure it and again to draw it. Callers copy what they get.
def _prism(placement: Placement, packed: tuple[bytes, ...], depth_m: float, clips: tuple[Placement, ...]) -> Mesh:
    rings = [np.frombuffer(ring).reshape(-1, 2).copy() for ring in packed]
    # The outline must run anticlockwise and the holes clockwise.
    rings = [ring if (ring_area_m2(ring) > 0) == (k == 0) else ring[::-1].copy() for k, ring in enumerate(rings)]
    profile_m = np.concatenate(rings)
    count = len(profile_m)
    cap = np.array(triangulate(rings), np.int64).reshape(-1, 3)
    sides = _sides(tuple(map(len, rings)))
    local_m = np.zeros((2 * count, 3))
    local_m[:count, :2], local_m[count:, :2], local_m[count:, 2] = profile_m, profile_m, depth_m
    mesh = Mesh(to_site(placement, local_m), np.concatenate([cap[:, ::-1], cap + count, sides]))
    if not clips:
        return mesh
    solid = to_manifold(mesh)
    for clip in clips:
        inwards = -np.array(clip.z_axis)
        solid = solid.trim_by_plane(tuple(inwards), float(inwards @ clip.origin_m))
    return from_manifold(solid)


@lru_cache(1024)
def _sides(lengths: tuple[int, ...]) -> Ints:
    """The triangles between two copies of rings of these lengths."""
    count, ends = sum(lengths), np.cumsum(lengths)
    here = np.arange(count)
    ahead = here + 1
    ahead[ends - 1] = ends - lengths
    return np.column_stack([here, ahead, ahead + count, here, ahead + count, here + count]).reshape(-1, 3)


def _boxes_meet(a: Mesh, b: Mesh) -> bool:
    return bool((a.vertices_m.min(0) < b.vertices_m.max(0)).all() and (b.vertices_m.min(0) < a.vertices_m.max(0)).all())


def _cut(mesh: Mesh, cutters: Sequence[Mesh]) -> Mesh:
    if not cutters:
        return mesh
    return from_manifold(Manifold.batch_boolean([to_manifold(part) for part in (mesh, *cutters)], OpType.Subtract))
