"""Repeated doors, windows and columns become copies of one component."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hbim.core.shapes import Mesh, Placement, Shape
from hbim.geometry.solids import axes_of, to_local, to_site
from hbim.reconstruction.drafts import Draft, vector
from hbim.taxonomy import concept


def share_components(drafts: list[Draft]) -> None:
    """Give drafts that are alike the shapes and sizes of the most typical among them, and one name."""
    families: dict[tuple[int, int, str], list[Draft]] = {}
    for draft in drafts:
        if draft.form and draft.placement:
            families.setdefault((draft.kind.concept_id, draft.kind.class_id, draft.form), []).append(draft)
    names: Counter[str] = Counter()
    for family in families.values():
        sizes_m = np.array([draft.sizes_m for draft in family])
        # A copy moves no surface by more than half the tolerance, and a column's girth by much less.
        limits_m = np.full(sizes_m.shape[1], 0.5 * family[0].kind.tolerance_m)
        limits_m[:-1] /= 2 if family[0].kind.shape == "column" else 1
        is_alike = np.array([(np.abs(sizes_m - row_m) <= limits_m).all(axis=1) for row_m in sizes_m])
        peers, is_free = is_alike.sum(axis=1), np.ones(len(family), bool)
        while peers[first := int(peers.argmax())] > 1:
            rows, model = np.flatnonzero(is_alike[first] & is_free), family[first]
            peers -= is_alike[rows].sum(axis=0)
            peers[rows], is_free[rows] = 0, False
            name = _name(model)
            names[name] += 1
            for row in rows:
                _copy(model, family[row], name if names[name] == 1 else f"{name} ({names[name]})")


def _name(model: Draft) -> str:
    sizes_m = model.sizes_m if model.kind.shape == "column" else model.sizes_m[:2]
    form = (model.form or "").split()[0]
    words = concept(model.kind.concept_id).name if form == "square" else f"{form} {concept(model.kind.concept_id).name}"
    return f"{words.capitalize()} {' x '.join(f'{round(size_m * 100) * 10}' for size_m in sizes_m)}"


def _copy(model: Draft, draft: Draft, name: str) -> None:
    if model.placement and draft.placement:
        draft.shapes = [_moved(shape, model.placement, draft.placement) for shape in model.shapes]
        draft.dimensions, draft.component = dict(model.dimensions), name


def _moved(shape: Shape, source: Placement, target: Placement) -> Shape:
    if isinstance(shape, Mesh):
        return Mesh(to_site(target, to_local(source, shape.vertices_m)), shape.faces)
    x_axis, _, z_axis = axes_of(shape.placement) @ axes_of(source).T @ axes_of(target)
    origin_m = to_site(target, to_local(source, np.array(shape.placement.origin_m)))
    return replace(shape, placement=Placement(vector(origin_m), vector(x_axis), vector(z_axis)))
