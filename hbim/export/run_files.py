"""The names of the files in a run's folder."""

LABELLED = "labelled.laz"
MODEL = "model.ifc"
GRAPH = "graph.ttl"
SITE = "site.json"
REPORT = "report.html"
RECIPE = "run.json"
ATTRIBUTES = "attributes.csv"
USUAL_ATTRIBUTES = ("material", "date", "condition", "significance", "notes")  # Its first columns.
INHERITED = ".source-attributes.csv"  # In a mapped run: its source's table, as it was last taken over.
LAYERS = {"buildings.geojson": "buildings", "paths.geojson": "paths"}  # What a settlement has besides.
