"""Model a generated hillside hamlet in out/hamlet, and list its buildings with the attributes that were found."""

from hbim import pipeline
from hbim.clouds import scan_from_arrays
from hbim.synthetic.scenes import hamlet

scene = hamlet(seed=1, spacing_m=0.12)
scan = scan_from_arrays(scene.xyz_m, scene.colour, {"label": scene.concept_ids}, units="m", up="z")
run = pipeline.run(scan, "out/hamlet", label_field="label", kind="settlement")

for building in run.site.buildings:
    facts = building.facts
    print(f"{building.name}: {facts['type']}, {facts['morphology']}, {facts['height_m']} m high")
