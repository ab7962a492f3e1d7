"""What is true of the scene in conftest.py, in metres from its corner."""

import numpy as np

PLACE_M = np.array([421_300.0, 233_800.0, 140.0])
POST_M = np.array([8.0, 1.0, 0.0])
CLASSES = ("wall", "floor", "ceiling", "door", "window", "furniture", "column")
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"
