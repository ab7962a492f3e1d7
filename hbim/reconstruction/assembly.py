"""From a labelled cloud to a site: fit, measure, arrange and name."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud, Frame
from hbim.core.ids import global_id, mark_of
from hbim.core.progress import step
from hbim.core.shapes import Extrusion, Mesh
from hbim.core.site import Building, Element, Site, Space, Storey, Survey
from hbim.core.threads import side_by_side
from hbim.geometry.outlines import extruded
from hbim.geometry.rasters import bounds_m
from hbim.geometry.solids import fused, mesh_of, volume_m3
from hbim.reconstruction.brief import Brief
from hbim.reconstruction.clearances import cleared
from hbim.reconstruction.components import share_components
from hbim.reconstruction.correcting import corrected
from hbim.reconstruction.drafts import UP, Draft, assumed, placed
from hbim.reconstruction.evidence import Kind, gather
from hbim.reconstruction.fitting import fit_all
from hbim.reconstruction.levels import Block, find_blocks
from hbim.reconstruction.rooms import scene_areas
from hbim.reconstruction.strays import without_strays
from hbim.reconstruction.survey import owners, surveys, tallies_of
from hbim.reconstruction.tidying import tidy
from hbim.taxonomy import Taxonomy, concept, concept_named, hub, map_ids
from hbim.taxonomy.sites import word_for

_ID_GRID_M = 0.25


@dataclass(frozen=True, slots=True)
class Reconstruction:
    """For each cloud point: its row in `site.elements` or -1, and its labels, corrected if they were predicted."""

    site: Site
    element_of_point: Ints
    concept_ids: Ints
    class_ids: Ints


def reconstruct(
    cloud: Cloud,
    concept_ids: Ints,
    class_ids: Ints,
    taxonomy: Taxonomy,
    *,
    name: str,
    confidence: Floats | None = None,
    brief: Brief = Brief(),  # noqa: B008 (it is frozen)
    taken: Counter[str] | None = None,
) -> Reconstruction:
    """Fit elements to points that each have a hub concept and a class of `taxonomy`.

    Labels that come with a `confidence` were predicted: they are tidied first, and small patches are not believed.
    A confidence of 1 marks a user's correction, which stands. Pieces of one site share `taken`, which keeps their
    GlobalIds apart.

    >>> reconstruct(cloud, to_concepts(labels, taxonomy), labels, taxonomy, name="Chapel").site  # doctest: +SKIP
    """
    if not len(cloud) == len(concept_ids) == len(class_ids):
        raise ValueError(f"Need one concept and class for each of {len(cloud)} points.")
    brief.check(taxonomy)
    namer = _Namer(name, cloud.frame, Counter() if taken is None else taken)
    if len(cloud) == 0:
        empty = Site(namer.site_id, name, cloud.frame, taxonomy.to_data(), (), ())
        return Reconstruction(empty, np.empty(0, np.int32), concept_ids, class_ids)

    @cache
    def kind_of(key: str) -> Kind:
        wanted = concept_named(key)
        class_id = int(map_ids(np.array([wanted.id]), hub(), taxonomy, warn=False)[0])
        absent = Kind(
            -1,
            wanted.id,
            class_id,
            wanted.shape,
            brief.tolerance_of_m(class_id, wanted.id, taxonomy),
            brief.wants(class_id, wanted.id, taxonomy),
        )
        return next((kind for kind in evidence.kinds if kind.concept_id == wanted.id), absent)

    with step("Fitting elements"):
        evidence = gather(cloud.xyz_m, concept_ids, class_ids, taxonomy, brief, confidence)
        if evidence.is_predicted:
            tidy(evidence)
        drafts = without_strays(evidence, fit_all(evidence, kind_of))
    with step("Measuring the elements against the scan"):
        # Ids come before components, so that a change to one copy cannot rename the others.
        ids = {draft: namer.id_of(concept(draft.kind.concept_id).key, _anchor_m(draft)) for draft in drafts}
        share_components(drafts)
        for draft in drafts:
            if draft.opening and draft.host:
                draft.opening = cleared(draft.opening, draft.host.shapes)
        meshes = _meshes(drafts)
        drafts, meshes = [d for d, mesh in zip(drafts, meshes) if len(mesh.faces)], [m for m in meshes if len(m.faces)]
        of_point = owners(evidence, drafts, meshes)
        if evidence.is_predicted:
            concept_ids, class_ids = corrected(evidence, drafts, meshes, of_point)
        records, areas = side_by_side(
            lambda: surveys(evidence, cloud, confidence, drafts, meshes, of_point), lambda: scene_areas(evidence)
        )
        buildings, storey_of, spaces_of = _buildings(find_blocks(evidence, drafts, meshes, areas), namer)
    ids = {draft: ids[draft] for draft in drafts}
    elements = tuple(
        _element(
            draft,
            meshes[row],
            records[row],
            ids,
            _title(draft, taxonomy, ids[draft]),
            storey_of.get(row),
            spaces_of[row],
        )
        for row, draft in enumerate(drafts)
    )
    site = Site(
        namer.site_id, name, cloud.frame, taxonomy.to_data(), buildings, elements,
        tallies_of(class_ids, concept_ids, of_point), notes=_notes(drafts, records),
    )  # fmt: skip
    return Reconstruction(site, of_point, concept_ids, class_ids)


class _Namer:
    """GlobalIds from what a thing is and where it stands in the survey, so that a change elsewhere leaves them be."""

    def __init__(self, name: str, frame: Frame, taken: Counter[str]) -> None:
        self.name, self._origin_m, self._taken = name, np.array(frame.origin_m), taken
        self.site_id = global_id("site", name)

    def id_of(self, what: str, anchor_m: Floats, grid_m: float = _ID_GRID_M) -> str:
        # The grid is shifted off round figures, on which drawn buildings put their elements.
        key = f"{what} {np.floor((anchor_m + self._origin_m) / grid_m + 0.382).astype(np.int64).tolist()}"
        self._taken[key] += 1
        return global_id(key, self._taken[key])


def _anchor_m(draft: Draft) -> Floats:
    return bounds_m(mesh_of(draft.shapes[:1]).vertices_m).mean(axis=0) if draft.anchor_m is None else draft.anchor_m


def _meshes(drafts: list[Draft]) -> list[Mesh]:
    voids: dict[Draft | None, list[Extrusion]] = defaultdict(list)
    for draft in drafts:
        if draft.opening:
            voids[draft.host].append(draft.opening)
    return [fused(draft.shapes, voids[draft]) for draft in drafts]


def _buildings(blocks: list[Block], namer: _Namer) -> tuple[tuple[Building, ...], dict[int, str], dict[int, list[str]]]:
    """The spatial structure, and by each draft's row its storey and its rooms."""
    buildings, storey_of, spaces_of = [], dict[int, str](), defaultdict(list)
    for number, block in enumerate(blocks, 1):
        centre_m, storeys = np.array(block.plan.envelope.centroid.coords[0]), []
        for floor, level in enumerate(block.levels):
            spaces = []
            for count, room in enumerate(level.rooms, 1):
                space_id = namer.id_of("space", np.array([*room.plan.centroid.coords[0], room.floor_m]), 1.0)
                shape = extruded(room.plan, placed(UP * room.floor_m, UP), room.height_m)
                name = f"{room.kind.title()} {floor}.{count:02}"
                spaces.append(Space(space_id, name, shape, round(room.plan.area, 2), room.kind))
                for row in room.rows:
                    spaces_of[row].append(space_id)
            storey_id = namer.id_of("storey", np.array([*centre_m, level.elevation_m]), 4.0)
            storeys.append(Storey(storey_id, f"Level {floor}", level.elevation_m, tuple(spaces)))
            storey_of |= dict.fromkeys(level.rows, storey_id)
        building_id = namer.id_of("building", np.array([*centre_m, block.levels[0].elevation_m]), 4.0)
        buildings.append(
            Building(building_id, namer.name if len(blocks) == 1 else f"Building {number}", tuple(storeys))
        )
    return tuple(buildings), storey_of, spaces_of


def _title(draft: Draft, taxonomy: Taxonomy, element_id: str) -> str:
    """The class and a mark from the GlobalId, since a running number would shift with every correction."""
    label = word_for(taxonomy, draft.kind.class_id, draft.kind.concept_id)
    return f"{label[:1].upper()}{label[1:]} {mark_of(element_id)}"


def _element(
    draft: Draft, mesh: Mesh, survey: Survey, ids: dict[Draft, str], name: str, storey: str | None, spaces: list[str]
) -> Element:
    dimensions, host = dict(draft.dimensions), ids.get(draft.host) if draft.host else None
    if draft.kind.shape not in ("surface", "plant", "door", "window"):
        # A mesh drawn about the points has no measured thickness, and so no measured volume.
        is_solid = "thickness_m" in dimensions or not isinstance(draft.shapes[0], Mesh) or draft.kind.shape == "mass"
        dimensions["volume_m3"] = assumed(
            volume_m3(mesh), is_solid and all(size.measured for size in dimensions.values())
        )
    return Element(
        global_id=ids[draft], name=name, concept_id=draft.kind.concept_id, class_id=draft.kind.class_id,
        shapes=tuple(draft.shapes), survey=survey, storey=storey, spaces=tuple(spaces), host=host,
        opening=draft.opening if host else None, axis_m=draft.axis_m, component=draft.component,
        placement=draft.placement, is_external=draft.is_external, dimensions=dimensions, attributes=draft.attributes,
    )  # fmt: skip


def _notes(drafts: list[Draft], records: list[Survey]) -> tuple[str, ...]:
    walls = [draft for draft in drafts if draft.kind.shape == "wall" and "thickness_m" in draft.dimensions]
    counts = {
        "Walls seen from one side only, whose thickness is assumed": sum(
            not wall.dimensions["thickness_m"].measured for wall in walls
        ),
        "Doors and windows found from a hole in the wall, with no labelled points": sum(
            draft.opening is not None and record.points == 0 for draft, record in zip(drafts, records)
        ),
    }
    return tuple(f"{what}: {count}." for what, count in counts.items() if count)
