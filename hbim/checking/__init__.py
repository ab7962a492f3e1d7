"""Any IFC file against rules and against a scan."""
