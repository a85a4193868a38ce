"""Results as text, JSON, CSV and HTML."""

from fxshap.report.saving import save

__all__ = ["save"]
