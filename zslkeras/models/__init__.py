"""Keras models on features. They touch no files and print nothing."""

from zslkeras.models.ensemble import Ensemble
from zslkeras.models.id3m import ID3M
from zslkeras.models.prototypes import Prototypes
from zslkeras.models.scorer import ClassNormaliser, Scorer
from zslkeras.models.setnet import SetNet
from zslkeras.models.tdcss.model import TDCSS

__all__ = ["ID3M", "TDCSS", "ClassNormaliser", "Ensemble", "Prototypes", "Scorer", "SetNet"]
