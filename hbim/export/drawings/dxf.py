"""Views in one DXF drawing, full size, in the survey's plan unit."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from ezdxf.enums import TextEntityAlignment
from ezdxf.filemanagement import new

from hbim.core.arrays import Floats
from hbim.core.cloud import Frame
from hbim.export.drawings.linework import traces_of
from hbim.export.drawings.notes import Notes, arrange, extent_m, notes_for
from hbim.export.drawings.views import View
from hbim.taxonomy import concept

_INSUNITS = {0.0254: 1, 0.3048: 2, 0.001: 4, 0.01: 5, 1.0: 6, 1000.0: 7, 0.9144: 10, 0.1: 14, 0.304801: 21}
_CAP_HEIGHT = 0.72  # DXF sizes text by its capitals.


def new_drawing(frame: Frame) -> Any:
    """An empty drawing in the survey's plan unit."""
    return new("R2018", units=_INSUNITS.get(round(frame.plan_unit_m, 6), 0))


def write_dxf(views: Sequence[View], scale: float, path: Path) -> None:
    """The first view keeps its place: a plan lies on the survey's grid, and an upright view on its height datum."""
    frame, first = views[0].scene.site.frame, views[0]
    document = new_drawing(frame)
    notes = [notes_for(view, extent_m(view), scale) for view in views]
    # Plans are turned back to have north up.
    turns = [view.axes[:2, :2] if view.is_plan else np.eye(2) for view in views]
    corners_m = [np.array(list(product(*each.box_m.T))) @ turn for each, turn in zip(notes, turns)]
    shifts_m, size_m = arrange([np.array([each.min(axis=0), each.max(axis=0)]) for each in corners_m])
    corner_m = (frame.origin_m[:2] if first.is_plan else (0.0, frame.origin_m[2])) - shifts_m[0]
    for view, written, turn, shift_m in zip(views, notes, turns, shifts_m):
        pen = _Pen(document, turn / frame.plan_unit_m, (corner_m + shift_m) / frame.plan_unit_m)
        pen.trace(view)
        pen.annotate(written, scale / 1000 / frame.plan_unit_m)
    document.set_modelspace_vport(size_m.max() / frame.plan_unit_m, tuple((corner_m + size_m / 2) / frame.plan_unit_m))
    document.saveas(path)


class _Pen:
    def __init__(self, document: Any, turn: Floats, offset: Floats) -> None:
        self._layers, self._space = document.layers, document.modelspace()
        self._turn, self._offset = turn, offset

    def placed(self, points_m: Floats) -> list[Any]:
        return (points_m @ self._turn + self._offset).round(5).tolist()

    def trace(self, view: View) -> None:
        for trace in traces_of(view):
            what = concept(trace.element.concept_id)
            name = what.key.upper()
            for start, end in self.placed(trace.lines_m):
                self._space.add_line(start, end, self._layer(f"{name}-SEEN", 13, what.colour))
            if trace.rings_m:
                name += "-ASSUMED" * trace.is_assumed
                hatch = self._space.add_hatch(256, self._layer(f"{name}-FILL", 0, what.colour))
                for ring in map(self.placed, trace.rings_m):
                    hatch.paths.add_polyline_path(ring)
                    self._space.add_lwpolyline(ring, close=True, dxfattribs=self._layer(f"{name}-CUT", 35))

    def annotate(self, notes: Notes, millimetre: float) -> None:
        layer = self._layer("NOTES", 18)
        for stroke_m in notes.strokes_m:
            self._space.add_lwpolyline(self.placed(stroke_m), dxfattribs=layer)
        rotation = math.degrees(math.atan2(self._turn[0, 1], self._turn[0, 0]))
        for label in notes.labels:
            height = _CAP_HEIGHT * label.size_mm * millimetre
            # AutoCAD reads two percent signs as a control code, and three as a percent sign.
            text = self._space.add_text(
                label.text.replace("%", "%%%"), height=height, rotation=rotation, dxfattribs=layer
            )
            align = TextEntityAlignment.CENTER if label.centred else TextEntityAlignment.LEFT
            text.set_placement(self.placed(np.array(label.position_m)), align=align)

    def _layer(self, name: str, weight: int, colour: Sequence[int] = ()) -> dict[str, str]:
        """`weight` is in hundredths of a millimetre."""
        if name not in self._layers:
            self._layers.add(name, lineweight=weight, true_color=int.from_bytes(bytes(colour)) if colour else None)
        return {"layer": name}
