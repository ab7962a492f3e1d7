"""The public Python API: one function for each command. A user's mistake raises `HbimError`."""

import lazy_loader

# The names are listed in __init__.pyi. Each loads its libraries on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
