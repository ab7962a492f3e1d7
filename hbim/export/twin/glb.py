"""The model as one GLB, with a node for each element."""

from pathlib import Path

import numpy as np

from hbim.core.files import staged_file
from hbim.core.site import Site
from hbim.export.twin.gltf import Gltf
from hbim.export.twin.records import element_records, site_record
from hbim.export.twin.skins import Skin, plain_colours


def write_glb(site: Site, skins: list[Skin], path: Path) -> None:
    """A node is named by its GlobalId and carries its attributes as `extras`; its mesh has the element's name."""
    gltf, records, plain = Gltf(), element_records(site), plain_colours(site)
    for skin in skins:
        textured = gltf.material(jpeg=skin.jpeg) if skin.jpeg else None
        members = np.arange(len(skin.elements) + 1)
        vertex_at, face_at = (np.searchsorted(each, members) for each in (skin.member, skin.member[skin.faces[:, 0]]))
        for member, row in enumerate(skin.elements):
            element, own = site.elements[row], slice(vertex_at[member], vertex_at[member + 1])
            columns = {"POSITION": skin.vertices_m, "TEXCOORD_0": skin.uv, "NORMAL": skin.normals}
            primitive = {
                "attributes": gltf.attributes(
                    **{name: each[own] for name, each in columns.items() if each is not None}
                ),
                "indices": gltf.indices(skin.faces[face_at[member] : face_at[member + 1]] - own.start),
                "material": gltf.material(plain[row]) if textured is None else textured,
            }
            mesh = gltf.add("meshes", name=element.name, primitives=[primitive])
            gltf.add("nodes", name=element.global_id, mesh=mesh, extras=records[row])
    with staged_file(path) as staged:
        gltf.write(staged, name=site.name, extras=site_record(site))
