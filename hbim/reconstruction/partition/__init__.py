"""A building cut into scenes along its column grid or its walls, with or without labels."""

from hbim.reconstruction.partition.scenes import Scene, partition

__all__ = ["Scene", "partition"]
