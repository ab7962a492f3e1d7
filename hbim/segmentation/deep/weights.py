"""A network's weights as the plain arrays that model files and checkpoints hold."""

from collections.abc import Mapping

import torch

from hbim.core.arrays import Array


def weights_of(network: torch.nn.Module, prefix: str = "weights") -> dict[str, Array]:
    """Copies of the parameters and buffers, each named `prefix/name`."""
    return {f"{prefix}/{name}": tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: torch.nn.Module, arrays: Mapping[str, Array], prefix: str = "weights") -> None:
    """The inverse of `weights_of`. A missing array is a KeyError and one of another shape a ValueError."""
    try:
        network.load_state_dict({name: torch.tensor(arrays[f"{prefix}/{name}"]) for name in network.state_dict()})
    except RuntimeError as error:
        raise ValueError("its weights do not fit its network") from error
