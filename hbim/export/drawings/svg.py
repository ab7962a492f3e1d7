"""Views on one SVG sheet, in millimetres of paper."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from hbim.core.arrays import Floats
from hbim.export.drawings.linework import Trace, traces_of
from hbim.export.drawings.notes import Notes, arrange, extent_m, notes_for, printable
from hbim.export.drawings.views import View
from hbim.taxonomy import concept

_INK = "#22252a"
_ASSUMED = "#9aa0a8"
# The fill of a cut, by the element's kind of shape; all else is solid fabric.
_FILLS = {"door": "#e0b98a", "window": "#bfe0f5", "object": "#ffffff", "surface": "#d8cfbd", "plant": "#d5e5c5"}


def to_svg(views: Sequence[View], scale: float, *, for_page: bool = False) -> str:
    """The sheet at 1:`scale`. One `for_page` is quicker, takes the size that its page gives it and states no scale."""
    notes = [notes_for(view, extent_m(view), scale, state_scale=not for_page) for view in views]
    shifts_m, size_m = arrange([each.box_m for each in notes])
    width, height = (f"{size:.1f}" for size in size_m * 1000 / scale)
    sheet = Element("svg", {"viewBox": f"0 0 {width} {height}", "font-family": "Helvetica, Arial, sans-serif"})
    if not for_page:
        sheet.attrib |= {"xmlns": "http://www.w3.org/2000/svg", "width": f"{width}mm", "height": f"{height}mm"}
    SubElement(sheet, "rect", width=width, height=height, fill="#fff")
    for view, written, shift_m in zip(views, notes, shifts_m):
        pen = _Pen(sheet, shift_m - (0, size_m[1]), scale)
        pen.trace(traces_of(view, 60_000) if for_page else traces_of(view))
        pen.annotate(written)
    return tostring(sheet, "unicode")


class _Pen:
    def __init__(self, sheet: Element, shift_m: Floats, scale: float) -> None:
        style = {"class": "view", "stroke": _INK, "fill": "none", "stroke-linecap": "round", "stroke-linejoin": "round"}
        self._group = SubElement(sheet, "g", style)
        self._shift_m, self._to_paper = shift_m, np.array([1000, -1000]) / scale

    def trace(self, traces: list[Trace]) -> None:
        seen = SubElement(self._group, "g", {"class": "seen", "stroke-width": "0.13", "stroke": "#555b63"})
        cut = SubElement(self._group, "g", {"class": "cut", "stroke-width": "0.18", "fill-rule": "evenodd"})
        for trace in traces:
            fill = _FILLS.get(concept(trace.element.concept_id).shape, _ASSUMED if trace.is_assumed else _INK)
            if len(trace.lines_m):
                ends = tuple(self._paper(trace.lines_m).ravel().tolist())
                self._named(seen, trace, d="M%.2f %.2f %.2f %.2f" * len(trace.lines_m) % ends)
            if trace.rings_m:
                self._named(cut, trace, d=self._path(trace.rings_m, "Z"), fill=fill)

    def annotate(self, notes: Notes) -> None:
        SubElement(self._group, "path", {"d": self._path(notes.strokes_m), "stroke-width": "0.2"})
        halo = {"stroke": "#fff", "stroke-width": "0.6", "paint-order": "stroke"}
        words = SubElement(self._group, "g", halo, fill=_INK)
        for label in notes.labels:
            x, y = self._paper(np.array(label.position_m))
            style = {"font-size": f"{label.size_mm:.1f}", "text-anchor": "middle" if label.centred else "start"}
            SubElement(words, "text", style, x=f"{x:.2f}", y=f"{y:.2f}").text = label.text

    def _named(self, group: Element, trace: Trace, **attributes: str) -> None:
        path = SubElement(group, "path", {"data-global-id": printable(trace.element.global_id)} | attributes)
        SubElement(path, "title").text = printable(trace.element.name)

    def _paper(self, points_m: Floats) -> Floats:
        return (points_m + self._shift_m) * self._to_paper

    def _path(self, runs_m: Iterable[Floats], end: str = "") -> str:
        return "".join("M" + " ".join(f"{x:.2f} {y:.2f}" for x, y in self._paper(run).tolist()) + end for run in runs_m)
