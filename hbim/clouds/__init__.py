"""Scans in and out: readers, writers, and the step from a survey's coordinates to a `Cloud`."""

import lazy_loader

# The names are listed in __init__.pyi. Each loads its libraries on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
