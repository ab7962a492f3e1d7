"""The labels that a user gave, kept with the model so that they outrank its predictions."""

from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats, Ints

_STEPS_PER_UNIT = 10_000
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


def point_keys(survey_xyz: Floats) -> Ints:
    """A 64-bit digest of each point's survey coordinates, so that a shared model does not carry the points."""
    keys = np.zeros(len(survey_xyz), np.uint64)
    for along, mixer in zip(survey_xyz.T, _MIXERS):
        keys = (keys ^ np.rint(along * _STEPS_PER_UNIT).astype(np.int64).view(np.uint64)) * mixer
        keys ^= keys >> np.uint64(31)
    return keys


@dataclass(frozen=True, slots=True)
class Corrections:
    """Ascending point keys, and the class id that each was given."""

    keys: Ints
    class_ids: Ints

    @staticmethod
    def of(keys: Ints, class_ids: Ints) -> Corrections:
        """Where a point occurs twice, the later label stands."""
        distinct, last = np.unique(keys[::-1], return_index=True)
        return Corrections(distinct, class_ids[::-1][last])

    def found_in(self, survey_xyz: Floats) -> tuple[Ints, Ints]:
        """The corrected points among these, and their class ids."""
        keys = point_keys(survey_xyz)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        points = np.flatnonzero(self.keys[places] == keys)
        return points, self.class_ids[places[points]]
