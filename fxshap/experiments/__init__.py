"""How often SHAP scores mislead: a census, random samples, and studies of data sets."""

from fxshap.experiments.counting import Census, census
from fxshap.experiments.fitting import fit
from fxshap.experiments.runs import load
from fxshap.experiments.sampling import Sampling, sample
from fxshap.experiments.studies import Study, study

__all__ = ["Census", "Sampling", "Study", "census", "fit", "load", "sample", "study"]
