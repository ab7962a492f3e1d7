"""Label a generated scan in your own words. The taxonomy is written to out/classes.csv."""

from pathlib import Path

import numpy as np

from hbim import pipeline
from hbim.clouds import scan_from_arrays
from hbim.synthetic.scenes import interior

CLASSES = """id,name,parent,match
10,Mur,,wall
20,Sol,,floor
30,Plafond,,ceiling
40,Baie,,opening
41,Porte,Baie,door
42,Fenêtre,Baie,window
99,Autre,,other
"""

Path("out").mkdir(exist_ok=True)
Path("out/classes.csv").write_text(CLASSES, encoding="utf-8")
scene = interior(seed=1, spacing_m=0.06)
scan = scan_from_arrays(scene.xyz_m, scene.colour, units="m", up="z")  # Or the path of your own scan.
labels = pipeline.segment(scan, taxonomy="out/classes.csv")

for class_id, count in zip(*np.unique(labels.class_ids, return_counts=True)):
    print(f"{count:9,}  {labels.taxonomy.name_of(class_id)}")
