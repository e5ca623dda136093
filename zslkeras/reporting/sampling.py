"""The few rows whose features the report and TensorBoard look at."""

import numpy as np

from zslkeras.classifier import Classifier
from zslkeras.data.task import Task
from zslkeras.extraction.extract import task_features
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.support.progress import Progress


def spread(items: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` items, evenly spaced."""
    return items[np.linspace(0, len(items), min(most, len(items)), endpoint=False).astype(int)]


def features_of(classifier: Classifier, task: Task, rows: np.ndarray) -> FeatureRows:
    """From the cache that the fit has just filled."""
    precision, start = classifier.provenance["precision"], classifier.provenance["trained_from_block"]
    return task_features(classifier.network.encoder, task, rows, precision, Progress(), start)
