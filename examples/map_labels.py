"""What each class of RW-MAPCD becomes under Uniclass, and the same mapping on an array of labels."""

import numpy as np

from hbim import pipeline
from hbim.taxonomy import map_ids

for answer in pipeline.map_table("rw-mapcd", "uniclass"):
    print(
        f"{answer.source.name:20}", ", ".join(f"{match.target} ({match.relation})" for match in answer.matches) or "-"
    )

print(map_ids(np.array([1, 2, 3]), "rw-mapcd", "uniclass", warn=False))
