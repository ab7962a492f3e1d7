"""Label a generated scan under Uniclass with the starter model, and write it to out/uniclass.laz."""

import numpy as np

from hbim import pipeline
from hbim.clouds import scan_from_arrays
from hbim.synthetic.scenes import interior

scene = interior(seed=1, spacing_m=0.06)
scan = scan_from_arrays(scene.xyz_m, scene.colour, units="m", up="z")  # Or the path of your own scan.
labels = pipeline.segment(scan, "out/uniclass.laz", taxonomy="uniclass")

for class_id, count in zip(*np.unique(labels.class_ids, return_counts=True)):
    print(f"{count:9,}  {labels.taxonomy.name_of(class_id)}")
