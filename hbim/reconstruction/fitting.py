"""Runs each shape's fitter over the evidence."""

from collections.abc import Callable
from functools import partial

from hbim.core.threads import side_by_side
from hbim.reconstruction.arches import fit_arches
from hbim.reconstruction.beams import fit_beams, fit_frames
from hbim.reconstruction.columns import fit_columns
from hbim.reconstruction.decks import deck_drafts, deck_plates
from hbim.reconstruction.drafts import Draft
from hbim.reconstruction.evidence import Evidence, Kind
from hbim.reconstruction.faces import Faces, find_faces
from hbim.reconstruction.joinery import fit_joinery
from hbim.reconstruction.objects import fit_objects, fit_plants
from hbim.reconstruction.openings import find_openings
from hbim.reconstruction.plating import Plating
from hbim.reconstruction.railings import fit_railings
from hbim.reconstruction.stairs import fit_stairs
from hbim.reconstruction.terrain import fit_mass, fit_surface
from hbim.reconstruction.vaults import fit_vaults
from hbim.reconstruction.walls import wall_drafts, wall_plates

# The fitters that need only their own kind. Walls, decks and their openings depend on each other.
FITTERS: dict[str, Callable[[Evidence, Kind], list[Draft]]] = {
    "vault": fit_vaults,
    "arch": fit_arches,
    "column": fit_columns,
    "beam": fit_beams,
    "frame": fit_frames,
    "stair": fit_stairs,
    "railing": fit_railings,
    "object": fit_objects,
    "mass": fit_mass,
    "surface": fit_surface,
    "plant": fit_plants,
}


def fit_all(evidence: Evidence, kind_of: Callable[[str], Kind]) -> list[Draft]:
    """The drafts of every wanted kind. `kind_of` gives the kind of a hub concept by its key."""
    jobs = [partial(_fit_fabric, evidence, find_faces(evidence), kind_of)]
    jobs += [
        partial(fitter, evidence, kind)
        for shape, fitter in FITTERS.items()
        for kind in evidence.of_shape(shape)
        if kind.is_wanted
    ]
    return [draft for found in side_by_side(*jobs) for draft in found if draft.shapes]


def _fit_fabric(evidence: Evidence, faces: Faces, kind_of: Callable[[str], Kind]) -> list[Draft]:
    plating = Plating(evidence, faces)
    walls, decks = wall_plates(plating), deck_plates(plating)
    openings = find_openings(evidence, walls + decks, kind_of)
    drafts = wall_drafts(plating, walls) + deck_drafts(plating, decks) + fit_joinery(evidence, openings)
    return [draft for draft in drafts if draft.kind.is_wanted]
