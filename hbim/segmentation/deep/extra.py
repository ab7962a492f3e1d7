"""The networks' libraries are an optional install."""

from importlib.util import find_spec

from hbim.core.errors import HbimError

# Each neural method's name for users, and the libraries that it imports.
NETWORKS = {"kpsg": ("KP-SG", ("torch",)), "mk3dnet": ("MK3DNet", ("torch", "transformers"))}


def require_extra(method: str) -> None:
    """Say what to install, before an import fails and before any long work."""
    name, libraries = NETWORKS[method]
    if missing := [library for library in libraries if find_spec(library) is None]:
        raise HbimError(
            f"{name} needs {' and '.join(missing)}, from the extra `deep`. "
            'Install it in your clone of hbim with: pip install ".[deep]"'
        )
