"""Where a network runs, and in which precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hbim.core.errors import HbimError
from hbim.core.threads import core_count
from hbim.segmentation.settings import require_choice


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA where there is a card, and otherwise the CPU."""
    require_choice("device", name)
    if name == "cuda" and not torch.cuda.is_available():
        cause = "finds no CUDA card" if torch.version.cuda else "was built without CUDA"
        raise HbimError(f"PyTorch {cause}. Give --device cpu, or install PyTorch's CUDA build and NVIDIA's driver.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def explaining_full_card() -> Iterator[None]:
    """PyTorch's error is no MemoryError, and would pass for a fault of hbim's."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise HbimError(
            "The card ran out of memory. Close other programs that use it, or give --device cpu."
        ) from error


def preparing_threads(device: torch.device) -> int:
    """A card takes batches faster than one core makes them. On the CPU, the network needs the other cores."""
    return 1 if device.type == "cpu" else min(core_count(), 4)


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context for forward passes in 16 bits.

    A processor without bfloat16 instructions emulates them slowly, and so stays in 32 bits.
    """
    if device.type == "cuda":
        return torch.autocast("cuda", torch.float16 if needs_loss_scaling(device) else torch.bfloat16)
    is_faster = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cpu", torch.bfloat16, enabled=is_faster)


def needs_loss_scaling(device: torch.device) -> bool:
    """Older cards have only float16, in which small gradients vanish."""
    return device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
