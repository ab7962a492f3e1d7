"""How a model is to be trained."""

from dataclasses import dataclass

from hbim.core.errors import HbimError
from hbim.segmentation.deep.extra import NETWORKS, require_extra

PRESETS = {"rf": ("default", "fast", "paper"), "kpsg": ("default", "paper"), "mk3dnet": ("default", "paper")}
# The parts of each method that `without` can leave out.
PARTS = {"rf": (), "kpsg": ("sfe", "gfa"), "mk3dnet": ("colour", "depth", "normals", "edges")}
_CHOICES = {"method": tuple(PRESETS), "resampling": ("under", "enn"), "device": ("auto", "cpu", "cuda")}


def require_choice(name: str, value: str, known: tuple[str, ...] = ()) -> None:
    if value not in (known := known or _CHOICES[name]):
        raise HbimError(f"There is no {name} {value!r}. Give --{name} one of: {', '.join(known)}.")


@dataclass(frozen=True, slots=True)
class Settings:
    """`resampling` is the forest's paper preset's, `steps` and `without` are the networks', `backbone` is MK3DNet's."""

    method: str = "rf"
    preset: str = "default"
    resampling: str = "under"
    seed: int = 0
    steps: int | None = None
    without: tuple[str, ...] = ()
    backbone: str | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        for name in _CHOICES:
            require_choice(name, getattr(self, name))
        require_choice("preset", self.preset, PRESETS[self.method])
        if self.resampling != "under" and (self.method, self.preset) != ("rf", "paper"):
            raise HbimError("--resampling belongs to --preset paper of the forest. Give that, or leave it out.")
        if self.seed < 0:
            raise HbimError("The seed is negative. Give 0 or more.")
        if self.steps is not None and self.steps < 1:
            raise HbimError(f"Cannot train in {self.steps} steps. Give --steps 1 or more.")
        if self.backbone is not None and self.method != "mk3dnet":
            raise HbimError("--backbone belongs to --method mk3dnet. Add that, or leave it out.")
        if self.method not in NETWORKS and (self.steps or self.without or self.device == "cuda"):
            raise HbimError(
                "--steps, --without and --device cuda are for the networks. Add --method kpsg or --method mk3dnet."
            )
        if unknown := [part for part in self.without if part not in PARTS[self.method]]:
            raise HbimError(
                f"{NETWORKS[self.method][0]} has no part {unknown[0]!r}. "
                f"Give --without any of: {', '.join(PARTS[self.method])}."
            )
        if self.method in NETWORKS:
            require_extra(self.method)
