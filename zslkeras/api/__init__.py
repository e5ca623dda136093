"""What users call. Each function checks what it can before it loads TensorFlow."""

from zslkeras.api.fitting import fit
from zslkeras.api.loading import extract_features, load
from zslkeras.api.tuning import tune

__all__ = ["extract_features", "fit", "load", "tune"]
