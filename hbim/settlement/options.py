"""What the user adds to the run of a settlement."""

from dataclasses import dataclass
from pathlib import Path

from hbim.core.files import PathLike


@dataclass(frozen=True, slots=True)
class SettlementOptions:
    """`footprints` (GeoJSON) guide the split, `spots` (CSV or GeoJSON) name scenic spots, and `overrides` (CSV) replace
    attributes. `detail` holds the codes of buildings to reconstruct in full. `wgs84` puts the GeoJSON in degrees.

    >>> SettlementOptions(spots="spots.csv", detail=("B012",)).files
    [PosixPath('spots.csv')]
    """

    footprints: PathLike | None = None
    spots: PathLike | None = None
    overrides: PathLike | None = None
    detail: tuple[str, ...] = ()
    wgs84: bool = False

    @property
    def files(self) -> list[Path]:
        """The files that are named."""
        return [Path(path) for path in (self.footprints, self.spots, self.overrides) if path is not None]
