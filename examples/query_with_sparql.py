"""Model a generated scan in out/query, and ask for its largest walls and how closely they follow the points."""

from hbim import pipeline
from hbim.clouds import scan_from_arrays
from hbim.synthetic.scenes import interior

LARGEST_WALLS = """
SELECT ?name ?area ?loa { ?wall a hbim:Wall ; rdfs:label ?name ; hbim:area_m2 ?area ; hbim:loa ?loa }
ORDER BY DESC(?area) LIMIT 5
"""

scene = interior(seed=1, spacing_m=0.06)
scan = scan_from_arrays(scene.xyz_m, scene.colour, units="m", up="z")  # Or the path of your own scan.
run = pipeline.run(scan, "out/query")

for wall in pipeline.query(run.folder, LARGEST_WALLS).records():
    print(f"{wall['name']}: {wall['area']:.1f} m2, {wall['loa']}")
