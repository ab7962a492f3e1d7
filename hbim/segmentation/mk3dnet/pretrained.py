"""Pretrained networks from the Hugging Face Hub or a folder."""

from typing import Any

import torch
from safetensors import SafetensorError
from torch import nn
from transformers.utils import logging

from hbim.core.errors import HbimError
from hbim.segmentation.mk3dnet.inputs import CHANNELS

_NAMES = {"resnet": "microsoft/resnet-18", "swin": "microsoft/swin-tiny-patch4-window7-224"}


def fetch(loader: Any, name: str, **options: Any) -> Any:
    """`loader.from_pretrained`, without pickles or code from the checkpoint, and without its report on unused heads."""
    options |= {"use_safetensors": True, "dtype": torch.float32} if issubclass(loader, nn.Module) else {}
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return loader.from_pretrained(_NAMES.get(name, name), trust_remote_code=False, **options)
    except (OSError, SafetensorError, ValueError) as error:
        raise HbimError(
            f"The pretrained model {_NAMES.get(name, name)} cannot be loaded: {str(error).splitlines()[0]} "
            "Its first use needs the internet. Or give --backbone a folder with config.json and model.safetensors."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def widen(first: nn.Conv2d) -> None:
    """Let a network's first layer take the other channels too. They start at zero, so it starts as it was."""
    added = CHANNELS - first.in_channels
    first.weight, first.in_channels = (
        nn.Parameter(nn.functional.pad(first.weight.data, (0, 0, 0, 0, 0, added))),
        CHANNELS,
    )
