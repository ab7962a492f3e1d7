"""report.html: one file that tells a client what was surveyed, what was modelled and how well."""

from hbim.export.report.page import write_report

__all__ = ["write_report"]
