"""An IFC file's elements as triangles."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ifcopenshell.util.element import copy_deep

from hbim.checking.facets import Facets, facets_of
from hbim.checking.reading import (
    MALFORMED,
    Entity,
    Model,
    bodies_of,
    instances,
    length_unit_m,
    physical_elements,
    placement_chain,
    placement_matrix,
)
from hbim.core.shapes import Mesh
from hbim.core.threads import core_count
from hbim.geometry.solids import mesh_of


@dataclass(frozen=True, slots=True)
class Part:
    """A product's body in the model's own metres, with openings cut. It needs its model to be kept open."""

    entity: Entity
    mesh: Mesh


def read_parts(
    model: Model, products: Iterable[Entity] | None = None, facets: Callable[[Entity], Facets | None] | None = None
) -> list[Part]:
    """Tessellate the products, or all physical elements. One whose body cannot be built is left out.

    `facets` stands in for `facets_of` where the caller keeps its results.
    """
    wanted = [product for product in (physical_elements(model) if products is None else products) if bodies_of(product)]
    unit_m, meshes = length_unit_m(model), {}
    # IfcOpenShell sews each triangle into a solid, at a hundred times the cost of reading it.
    for product in wanted:
        with suppress(*MALFORMED):
            if mesh := _stated_triangles(model, product, unit_m, facets or partial(facets_of, unit_m=unit_m)):
                meshes[product.id()] = mesh
    meshes |= _built(model, [product for product in wanted if product.id() not in meshes])
    return [Part(product, meshes[product.id()]) for product in wanted if product.id() in meshes]


def _stated_triangles(
    model: Model, product: Entity, unit_m: float, facets: Callable[[Entity], Facets | None]
) -> Mesh | None:
    """The body, if the file gives all of it as triangles in the product's own coordinates."""
    found = [facets(item) for body in bodies_of(product) for item in body.Items]
    stated = [each for each in found if each and (each.sizes == 3).all()]
    openings = [link.RelatedOpeningElement for link in getattr(product, "HasOpenings", ())]
    if len(stated) < len(found) or not placement_chain(product) or (openings and any(each.fault() for each in stated)):
        return None
    matrix = placement_matrix(product)
    placed = [Mesh(e.vertices_m @ matrix[:3, :3].T + matrix[:3, 3] * unit_m, e.corners.reshape(-1, 3)) for e in stated]
    mesh = mesh_of(placed, list(_built(model, openings).values()))
    return mesh if len(mesh.faces) else None


def _built(model: Model, products: list[Entity]) -> dict[int, Mesh]:
    """By IfcOpenShell, which a representation with no context would crash."""
    import ifcopenshell.geom

    products = [p for p in products if bodies_of(p) and all(r.ContextOfItems for r in p.Representation.Representations)]
    settings = ifcopenshell.geom.settings()
    settings.set("use-world-coords", True)
    settings.set("no-normals", True)
    meshes, tapered = {}, instances(model, "IfcExtrudedAreaSolidTapered")
    for solid in tapered:
        # One profile at both ends is valid, but IfcOpenShell flattens the solid or, if the profile is curved, crashes.
        if solid.SweptArea and solid.SweptArea == solid.EndSweptArea:
            solid.EndSweptArea = copy_deep(model, solid.SweptArea)
    shapes: Any = ifcopenshell.geom.iterate(settings, model, core_count(), include=products) if products else ()
    with _muted() if tapered else nullcontext():
        for shape in shapes:
            faces = np.frombuffer(shape.geometry.faces_buffer, np.int32).reshape(-1, 3).astype(np.int64)
            if len(faces) and (shape.context == "Body" or shape.id not in meshes):
                meshes[shape.id] = Mesh(np.frombuffer(shape.geometry.verts_buffer).reshape(-1, 3), faces)
    return meshes


@contextmanager
def _muted() -> Iterator[None]:
    """IfcOpenShell prints each tapered solid on standard output, which would spoil our JSON."""
    kept = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
