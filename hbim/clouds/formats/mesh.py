"""Read OBJ, glTF and STL with trimesh."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from hbim.clouds.names import AXES, COLOURS
from hbim.clouds.part import Part, Surface, damaged, part_from_columns


def read(path: Path) -> Iterator[Part]:
    """The file's vertices, with the surfaces that they span."""
    try:
        scene = trimesh.load_scene(path, process=False)
        placed = (scene.graph[node] for node in scene.graph.nodes_geometry)
        surfaces = [_surface(scene.geometry[name], matrix) for matrix, name in placed]
    except OSError:
        raise
    except Exception as error:  # trimesh lets whatever its parsers meet escape.
        raise damaged(path, str(error)[:100] or type(error).__name__) from error
    if not surfaces:
        return
    names = [name for name in surfaces[0].vertices if all(name in surface.vertices for surface in surfaces)]
    columns = {name: np.concatenate([surface.vertices[name] for surface in surfaces]) for name in names}
    facts: dict[str, Any] = {"surfaces": tuple(surface for surface in surfaces if len(surface.faces))}
    if path.suffix.lower() in (".glb", ".gltf"):
        facts |= {"units_m": (1.0, 1.0), "up": "y"}  # Both are fixed by the format.
    elif facts["surfaces"]:  # trimesh repeats a vertex for each texture seam, and STL does for each face.
        rows = np.sort(np.unique(np.column_stack([columns[axis] for axis in AXES]), axis=0, return_index=True)[1])
        columns = {name: values[rows] for name, values in columns.items()}
    yield part_from_columns(path, columns, **facts)


def _surface(geometry: Any, matrix: np.ndarray) -> Surface:
    vertices = dict(zip(AXES, trimesh.transform_points(geometry.vertices, matrix).T))
    faces = np.asarray(getattr(geometry, "faces", np.empty((0, 3), int)))
    if len(faces) and faces.max() >= len(geometry.vertices):
        raise ValueError("a face names a vertex that it does not have")
    visual, colour, uv, texture = getattr(geometry, "visual", None), None, None, None
    if isinstance(visual, trimesh.visual.TextureVisuals):
        texture = getattr(visual.material, "baseColorTexture", None) or getattr(visual.material, "image", None)
        # Where the image is missing, trimesh stands in a grey one of four pixels.
        if visual.uv is not None and texture is not None and texture.size != (2, 2):
            uv, colour = np.asarray(visual.uv), trimesh.visual.uv_to_color(visual.uv, texture)
        else:
            colour = visual.vertex_attributes.get("color")
    elif visual is not None and visual.kind:
        colour = visual.vertex_colors
    if colour is not None and len(colour) == len(geometry.vertices):
        vertices |= dict(zip(COLOURS, np.asarray(colour).T))
    return Surface(vertices, faces, uv, texture)
