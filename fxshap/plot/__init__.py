"""Plots, which take and return matplotlib axes. They need the extra `plot`."""

from fxshap.plot.bars import audit, scores
from fxshap.plot.comparison import comparison
from fxshap.plot.rows import feature_map, overview, rates
from fxshap.plot.surface import surface

__all__ = ["audit", "comparison", "feature_map", "overview", "rates", "scores", "surface"]
