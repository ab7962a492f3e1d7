"""A scene being drawn: solids with their classes and finishes, and the places it will be scanned from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from manifold3d import CrossSection, Manifold, OpType

from hbim.core.arrays import Floats
from hbim.core.shapes import Mesh
from hbim.geometry.solids import from_manifold
from hbim.synthetic.finishes import Finish

Range = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Part:
    """A mesh of one hub concept. Faces that look down may be another: a floor's underside is a ceiling."""

    mesh: Mesh
    concept: str
    finish: Finish
    underside: str | None = None


class Sketch:
    """Parts and scanner stations in scene coordinates, drawn in whatever local frame is current."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.parts: list[Part] = []
        self.stations_m: list[Floats] = []
        self._frame = np.eye(4)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * float(self.rng.random())

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick[Option](self, *options: Option) -> Option:
        return options[self.rng.integers(len(options))]

    @contextmanager
    def at(self, x_m: float, y_m: float, z_m: float = 0.0, turn_deg: float = 0.0) -> Iterator[None]:
        """Draw in a frame moved and then turned in plan."""
        outer, cosine, sine = self._frame, np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
        self._frame = outer @ [[cosine, -sine, 0, x_m], [sine, cosine, 0, y_m], [0, 0, 1, z_m], [0, 0, 0, 1]]
        yield
        self._frame = outer

    def placed(self, xyz_m: Floats) -> Floats:
        return xyz_m @ self._frame[:3, :3].T + self._frame[:3, 3]

    def add(self, solid: Manifold | Mesh, concept: str, finish: Finish, underside: str | None = None) -> None:
        mesh = solid if isinstance(solid, Mesh) else from_manifold(solid)
        if len(mesh.faces):
            self.parts.append(Part(Mesh(self.placed(mesh.vertices_m), mesh.faces), concept, finish, underside))

    def station(self, x_m: float, y_m: float, z_m: float) -> None:
        self.stations_m.append(self.placed(np.array([x_m, y_m, z_m])))


def box(x_m: Range, y_m: Range, z_m: Range) -> Manifold:
    low_m, high_m = np.sort([x_m, y_m, z_m], axis=1).T
    return Manifold.cube(tuple(high_m - low_m)).translate(tuple(low_m))


def post(x_m: float, y_m: float, z_m: Range, radius_m: float, taper: float = 1.0) -> Manifold:
    return Manifold.cylinder(z_m[1] - z_m[0], radius_m, radius_m * taper, 14).translate((x_m, y_m, z_m[0]))


def prism(section_m: Sequence[Range] | Floats, span_m: Range, axis: int) -> Manifold:
    """An upright section, anticlockwise in (across, z), swept along x (axis 0) or y (axis 1)."""
    solid = CrossSection([np.array(section_m, float)]).extrude(span_m[1] - span_m[0])
    along_x = np.array([[0, 0, 1, span_m[0]], [1, 0, 0, 0], [0, 1, 0, 0]], float)
    return solid.transform(along_x[[1, 0, 2]] if axis else along_x)


def arched(across_m: Range, foot_m: float, crown_m: float, rise_m: float) -> Floats:
    """The section of an opening or a vault: upright sides under half an ellipse."""
    angles = np.linspace(0, np.pi, 17 if rise_m else 2)
    middle_m, half_m = np.mean(across_m), (across_m[1] - across_m[0]) / 2
    curve_m = np.column_stack([middle_m + half_m * np.cos(angles), crown_m - rise_m * (1 - np.sin(angles))])
    return np.vstack([[(across_m[0], foot_m), (across_m[1], foot_m)], curve_m])


def union(solids: Iterable[Manifold]) -> Manifold:
    return Manifold.batch_boolean(list(solids), OpType.Add)


def spaced(span_m: Range, step_m: float) -> Floats:
    """Even positions about `step_m` apart, both ends included."""
    return np.linspace(*span_m, max(round(abs(span_m[1] - span_m[0]) / step_m), 1) + 1)
