"""Floors, ceilings and roofs: plates where they are plane, and a draped sheet where they are curved."""

import numpy as np

from hbim.reconstruction.drafts import WITHIN_SHARE, Draft, measured
from hbim.reconstruction.drapes import drape
from hbim.reconstruction.faces import Face
from hbim.reconstruction.leaves import drafts_of
from hbim.reconstruction.plates import Habit, Plate
from hbim.reconstruction.plating import Plating

# In order: a ceiling close under a floor or a roof is its soffit, and only the others are elements of their own.
_HABITS = (
    Habit("slab", ("slab", "ceiling"), 0.45, 0.2, 0.2),
    Habit("roof", ("roof", "ceiling"), 0.5, 0.2, 0.2),
    Habit("ceiling", (), 0.0, 0.03, 0.03),
)
_PLANE_SHARE = 0.75  # A floor or ceiling with less than this on broad planes is curved or rough.


def deck_plates(plating: Plating) -> list[Plate]:
    """The plates of all floors, roofs and ceilings that consist of planes."""
    return [plate for habit in _HABITS for plate in plating.build(_plane_faces(plating, habit.shape), habit)]


def deck_drafts(plating: Plating, plates: list[Plate]) -> list[Draft]:
    """The plates' elements, and sheets over all that they leave."""
    drafts, evidence = [], plating.evidence
    for head, draft in drafts_of(plates):
        draft.dimensions |= measured(slope_deg=np.degrees(np.arccos(min(abs(head.face.normal[2]), 1.0))))
        drafts.append(draft)
    rises = np.array([face.normal[2] for face in plating.faces.all] + [0.0])
    for habit in _HABITS:
        for kind in evidence.of_shape(habit.shape):
            left = np.flatnonzero((evidence.kind == kind.index) & ~plating.is_explained)
            for samples in evidence.sample_clusters(left, evidence.cell_m, 2.0 if evidence.is_predicted else 0.6):
                is_underside = habit.shape == "ceiling" or rises[plating.faces.of_sample[samples]].mean() < -0.5
                drafts += drape(evidence, kind, samples, habit.indoors_m, is_underside)
    return drafts


def _plane_faces(plating: Plating, shape: str) -> list[Face]:
    evidence, faces = plating.evidence, plating.faces.of_shape(shape)
    is_plane, is_edge, is_curved = np.zeros((3, len(evidence.xyz_m)), bool)
    for face in faces:
        is_edge[face.samples] = abs(face.normal[2]) < 0.25 or (face.normal[2] < 0 and face.width_m < 0.8)
        if face.width_m > 0.8:
            offsets_m = (evidence.xyz_m[face.samples] - face.centre_m) @ face.normal
            is_plane[face.samples] = np.abs(offsets_m) < face.kind.tolerance_m
    for samples in evidence.sample_clusters(np.flatnonzero(evidence.having(shape)[evidence.kind]), 0.0, 4.0):
        broad = samples[~is_edge[samples]]
        is_curved[samples] = is_plane[broad].sum() < (WITHIN_SHARE if shape == "roof" else _PLANE_SHARE) * len(broad)
    return [face for face in faces if is_curved[face.samples].mean() < 0.5]
