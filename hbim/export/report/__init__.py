"""report.html: one file that tells a client what was surveyed, what was modelled and how well."""

from hbim.export.report.page import SHOWN_POINTS, write_report

__all__ = ["SHOWN_POINTS", "write_report"]
