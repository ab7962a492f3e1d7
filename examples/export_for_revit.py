"""Model a generated scan, export it as IFC2X3 to out/revit.ifc, and check the file against Revit's import rules."""

from hbim import pipeline
from hbim.clouds import scan_from_arrays
from hbim.synthetic.scenes import interior

scene = interior(seed=1, spacing_m=0.06)
scan = scan_from_arrays(scene.xyz_m, scene.colour, units="m", up="z")  # Or the path of your own scan.
run = pipeline.run(scan, "out/revit", taxonomy="uniclass")
pipeline.export(run.folder, "out/revit.ifc", schema="IFC2X3")

result = pipeline.check("out/revit.ifc", express_rules=False)
print(
    f"{len(run.site.elements)} elements; {sum(rule.passed for rule in result.rules)} of {len(result.rules)} rules pass"
)
