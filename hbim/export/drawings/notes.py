"""What is written on a drawing: its title, scale bar, north point, rooms, levels and section marks."""

import math
from dataclasses import dataclass, field

import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.export.drawings.views import View, survey_height
from hbim.geometry.solids import to_site
from hbim.taxonomy import concept

TEXT_MM = 2.2
_LETTER_WIDTH, _LABEL_HEIGHT = 0.58, 2.2  # In sizes of the text; a room's label has two lines.
_STANDING = ("column", "object", "stair", "railing")


@dataclass(frozen=True, slots=True)
class Label:
    """Text on its baseline, which starts at its position unless it is centred there."""

    text: str
    position_m: tuple[float, float]
    size_mm: float = TEXT_MM
    centred: bool = False


@dataclass
class Notes:
    """In the view's metres. `box_m`, (2, 2), holds the drawing and all its notes."""

    box_m: Floats
    labels: list[Label] = field(default_factory=list)
    strokes_m: list[Floats] = field(default_factory=list)

    def write(self, text: str, x_m: float, y_m: float, size_mm: float = TEXT_MM, centred: bool = False) -> None:
        self.labels.append(Label(printable(text), (float(x_m), float(y_m)), size_mm, centred))

    def letter(self, text: str, middle_m: Floats, mm: float) -> None:
        self.write(text, middle_m[0], middle_m[1] - 0.8 * mm, centred=True)

    def draw(self, *points_m: Floats | tuple[float, float]) -> None:
        self.strokes_m.append(np.array(points_m, float))


def printable(text: str) -> str:
    """Text that XML and DXF can hold on one line."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def round_size(most: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is no more than `most`."""
    power = 10.0 ** math.floor(math.log10(most))
    return next(factor * power for factor in (5, 2, 1) if factor * power <= most * (1 + 1e-9))


def extent_m(view: View) -> Floats:
    """(2, 2): the low and high corners of the elements that are not wholly cut away."""
    meshes = [mesh.vertices_m @ view.axes.T for mesh in view.scene.meshes]
    seen_m = np.vstack([each for each in meshes if (each[:, 2] < view.front_m).any()] or meshes)[:, :2]
    return np.array([seen_m.min(axis=0), seen_m.max(axis=0)])


def notes_for(view: View, box_m: Floats, scale: float, state_scale: bool = True) -> Notes:
    """Notes about the subject's box, sized for paper at 1:`scale`."""
    mm = scale / 1000
    (left, bottom), (right, top) = box_m
    title = f"{view.title}, 1:{scale:g}" if state_scale else view.title
    edge = max(right + (14 if view.is_plan else 34) * mm, left + max(2 * len(title), 70) * mm)
    notes = Notes(np.array([(left - 9 * mm, bottom - 25 * mm), (edge, top + 10 * mm)]))
    notes.write(title, left, bottom - 13 * mm, 3.2)
    length_m, y_m = round_size(50 * mm), bottom - 17 * mm
    notes.draw((left, y_m), (left + length_m, y_m))
    for tick in range(6):
        notes.draw(
            (left + tick * length_m / 5, y_m), (left + tick * length_m / 5, y_m + (0.8 if tick % 5 else 1.6) * mm)
        )
    notes.write("0", left, y_m - 3.2 * mm, centred=True)
    notes.write(f"{length_m:g} m", left + length_m, y_m - 3.2 * mm, centred=True)
    if view.is_plan:
        _mark_plan(notes, view, box_m, mm)
    for storey in view.levels:
        z_m = storey.elevation_m
        notes.draw((right + 2 * mm, z_m), (right + 8 * mm, z_m))
        notes.write(f"{survey_height(view.scene.site, z_m):+.2f} {storey.name}", right + 9 * mm, z_m - 0.7 * mm)
    return notes


def _mark_plan(notes: Notes, view: View, box_m: Floats, mm: float) -> None:
    to_view, frame = view.axes[:2, :2].T, view.scene.site.frame
    east, north = to_view
    centre = box_m[1] + (8 * mm, -2 * mm)
    tip = centre + 4 * mm * north
    notes.draw(centre - 4 * mm * north, tip)
    notes.draw(tip - (2.5 * north + east) * mm, tip, tip - (2.5 * north - east) * mm)
    notes.letter("N" if frame.crs_wkt else "y", centre + 6 * mm * north, mm)

    # One cross on the survey's grid ties the drawing to it.
    step = round_size(2 * mm / frame.plan_unit_m)
    corner_m = np.array([box_m[0, 0], box_m[1, 1] + 6 * mm]) @ to_view.T + frame.origin_m[:2]
    grid = np.round(corner_m / frame.plan_unit_m / step) * step
    cross = (grid * frame.plan_unit_m - frame.origin_m[:2]) @ to_view
    for arm in (east, north):
        notes.draw(cross - 1.5 * mm * arm, cross + 1.5 * mm * arm)
    notes.write(f"{grid[0]:.12g}, {grid[1]:.12g}", cross[0] + 2.5 * mm, cross[1] - 0.7 * mm, 1.8)

    if view.rooms:
        _name_rooms(notes, view, mm)
    for section in view.sections:
        along, back = section.axes[[0, 2], :2] @ to_view
        far_m = 2 * (np.abs(box_m).sum() + 1)
        line = shapely.LineString(section.front_m * back + np.outer((-far_m, far_m), along))
        for side, end in zip((-1, 1), shapely.get_coordinates(line & shapely.box(*box_m.ravel()))):
            mark = end + side * 5 * mm * along
            notes.draw(end + side * mm * along, mark, mark - 2.5 * mm * back)
            notes.letter(section.letter, mark - 4.5 * mm * back, mm)


def _name_rooms(notes: Notes, view: View, mm: float) -> None:
    """Each room's name and area, where its floor is clearest of what stands on it."""
    standing_m = [
        mesh.vertices_m @ view.axes.T
        for element, mesh in zip(view.scene.site.elements, view.scene.meshes)
        if len(mesh.faces) and concept(element.concept_id).shape in _STANDING
    ]
    outlines = shapely.STRtree([shapely.convex_hull(shapely.linestrings(each[:, :2])) for each in standing_m])
    low_m, high_m = (np.array([extreme(each[:, 2]) for each in standing_m]) for extreme in (np.min, np.max))
    for room in view.rooms:
        rings = [
            to_site(room.shape.placement, np.pad(ring_m, ((0, 0), (0, 1)))) @ view.axes[:2].T
            for ring_m in (room.shape.outline_m, *room.shape.holes_m)
        ]
        floor = shapely.Polygon(rings[0], rings[1:]).buffer(0)
        if floor.is_empty:
            continue
        rows = outlines.query(floor)
        rows = rows[(low_m[rows] < view.front_m) & (high_m[rows] > room.shape.placement.origin_m[2])]
        free = floor - shapely.union_all(outlines.geometries[rows])
        area = f"{room.area_m2:.1f} m²"
        # Squeezed by the label's proportions, the largest circle is where the label has most room.
        squeeze = np.array([_LABEL_HEIGHT / (_LETTER_WIDTH * max(len(room.name), len(area))), 1])
        circle = shapely.maximum_inscribed_circle(shapely.transform(free or floor, squeeze.__mul__), 0.02)
        x_m, y_m = circle.coords[0] / squeeze
        size_mm = float(np.clip(math.sqrt(2) * circle.length / mm / _LABEL_HEIGHT, 1.2, TEXT_MM))
        notes.write(room.name, x_m, y_m + 0.2 * size_mm * mm, size_mm, centred=True)
        notes.write(area, x_m, y_m - 1.1 * size_mm * mm, size_mm, centred=True)


def arrange(boxes_m: list[Floats]) -> tuple[list[Floats], Floats]:
    """Set boxes in rows on a roughly landscape sheet: each one's shift, and the sheet's size. Its corner is (0, 0)."""
    sizes_m = np.array([high - low for low, high in boxes_m])
    width_m = max(sizes_m[:, 0].max(), math.sqrt(2 * sizes_m.prod(axis=1).sum()))
    corners_m, x_m, top_m, bottom_m = [], 0.0, 0.0, 0.0
    for size_m in sizes_m:
        if x_m and x_m + size_m[0] > width_m:
            x_m, top_m = 0.0, bottom_m
        corners_m.append((x_m, top_m - size_m[1]))
        x_m, bottom_m = x_m + size_m[0], min(bottom_m, top_m - size_m[1])
    placed_m = np.array(corners_m) - (0, bottom_m)
    return [corner - box[0] for corner, box in zip(placed_m, boxes_m)], (placed_m + sizes_m).max(axis=0)
