"""What Revit's importer accepts, for the writer to keep to and the rules to check."""

REACH_M = 9000.0
LEAST_GAP_M = 0.002
LEAST_HEIGHT_M = 0.0002
MOST_CLASSIFICATIONS = 10
REFUSED_IN_NAMES = ":;?~\\{}[]<>|`"
