"""Limits so low that a scan of a hundred thousand points is handled like one of a billion."""

import os
import signal
import sys
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

from hbim.core import spill
from hbim.core.resources import current, within

TILE_POINTS = 40_000


@contextmanager
def limits(tile_points=TILE_POINTS):
    low = replace(current(), memory_bytes=10**5, least_tile_points=tile_points, most_tile_points=tile_points)
    with (
        mock.patch.multiple(spill, BLOCK_ROWS=7001, WRITTEN_ROWS=3001, _SMALL_BYTES=4096),
        mock.patch("hbim.core.resources._LEAST_BYTES", 0),
        within(low),
    ):
        yield


if __name__ == "__main__":
    # The command under those limits. It is killed when it has classified as many tiles as its first argument says.
    from hbim.cli import main
    from hbim.segmentation.forest.cascade import Forest

    left, predict = [int(sys.argv.pop(1))], Forest.predict

    def counted(self, cloud):
        if left[0] == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        left[0] -= 1
        print("tile", file=sys.stderr)
        return predict(self, cloud)

    with limits(), mock.patch.object(Forest, "predict", counted):
        main()
