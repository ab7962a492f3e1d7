"""SPARQL over a run, a graph file or anyone's IFC. Nothing here reaches the network."""
