"""The names of the files in a run's folder."""

LABELLED = "labelled.laz"
MODEL = "model.ifc"
GRAPH = "graph.ttl"
SITE = "site.json"
REPORT = "report.html"
RECIPE = "run.json"
ATTRIBUTES = "attributes.csv"
LAYERS = {"buildings.geojson": "buildings", "paths.geojson": "paths"}  # What a settlement has besides.
