"""The report page and its figures."""

from anysampler.report.catalogue import draw, plots
from anysampler.report.page import write_report

__all__ = ["draw", "plots", "write_report"]
