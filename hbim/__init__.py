"""Turn scans of heritage buildings into labelled points, IFC and a graph. The Python API is `hbim.pipeline`."""

__version__ = "0.1.0"
