"""`--memory`, `--scheduler` and `--scratch`."""

from hbim.core.resources import resources

__all__ = ["resources"]
