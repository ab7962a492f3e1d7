"""The image networks, chosen by the kind of their pretrained model."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from transformers import AutoConfig

from hbim.core.arrays import Floats
from hbim.core.errors import HbimError
from hbim.segmentation.mk3dnet.pretrained import fetch

if TYPE_CHECKING:
    from hbim.segmentation.mk3dnet.light import Light
    from hbim.segmentation.mk3dnet.mask2former import Mask2Former

    Network = Light | Mask2Former


def network_class(kind: str) -> type[Network]:
    """Only the one that is used is imported, since each takes seconds."""
    if kind == "light":
        from hbim.segmentation.mk3dnet.light import Light

        return Light
    if kind == "mask2former":
        from hbim.segmentation.mk3dnet.mask2former import Mask2Former

        return Mask2Former
    raise ValueError(f"its network, {kind}, is unknown")


def pretrained_network(name: str, classes: int) -> Network:
    """A ResNet gives the light network. A Swin, or a Mask2Former on one, gives Mask2Former."""
    config = fetch(AutoConfig, name)
    if config.model_type == "resnet":
        return network_class("light").pretrained(name, classes)
    backbone = config.backbone_config if config.model_type == "mask2former" else config
    if backbone.model_type == "swin":
        return network_class("mask2former").pretrained(name, classes)
    raise HbimError(
        f"{name} is a {backbone.model_type} model, which MK3DNet cannot start from. Give --backbone resnet, swin, or "
        "the name or folder of a ResNet, a Swin or a Mask2Former on a Swin, in the format of transformers."
    )


def place(network: Network, device: torch.device) -> Network:
    """On the device, with its channels last in memory as the pictures have them."""
    return network.to(device).to(memory_format=torch.channels_last)


def as_input(pictures: Floats, network: Network) -> Tensor:
    return torch.from_numpy(pictures).to(next(network.parameters()).device).permute(0, 3, 1, 2)
