"""From image files to answers, whichever runtime holds the model. This needs no TensorFlow."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from zslkeras.data.images import fresh_digest
from zslkeras.data.task import Image
from zslkeras.evaluation.prediction import Prediction, ranked
from zslkeras.extraction.cache import Batches, FeatureStore
from zslkeras.extraction.feature_rows import Batch
from zslkeras.extraction.streams import Reader, readings, stream
from zslkeras.support.errors import InputError, ZslError, unknown_choice

type Side = Literal["seen", "unseen"]

ANSWERS = ("logits", "probabilities", "p_unseen", "unknown", "pooled")

_CACHED_A_BATCH = 128


def candidates_for(seen: np.ndarray, top: int, only: Side | None) -> np.ndarray:
    """The classes that an answer may be."""
    if top < 1:
        raise InputError(f"top must be 1 or more. Received: {top}.")
    if only not in (None, "seen", "unseen"):
        raise unknown_choice("side", str(only), ("seen", "unseen"))
    candidates = np.flatnonzero(np.ones_like(seen) if only is None else seen == (only == "seen"))
    if not len(candidates):
        remedy = "update" if only == "seen" else "add-classes"
        raise InputError(f"This model has no {only} classes. Add some with `zslkeras {remedy}`.")
    return candidates


@dataclass(frozen=True, eq=False)
class Predictor:
    names: Sequence[str]
    seen: np.ndarray
    reader: Reader
    head: Callable[[Batch], Batch]
    """From the reader's features to `ANSWERS`."""
    stores: Mapping[str, FeatureStore] = field(default_factory=dict)
    """Where a fit caches each backbone's features, by the prefix of their names."""

    def predictions(self, images: Iterable[Image], top: int, only: Side | None) -> Iterator[Prediction]:
        """One for each image, in order. The cache is not used."""
        candidates = candidates_for(self.seen, top, only)
        for batch, reading in readings(images, self.reader):
            answers = (
                ranked(self.head(reading.features), self.names, candidates, top)
                if reading.features
                else iter(())
            )
            for place, image in enumerate(batch):
                problem = reading.problems.get(place)
                answer = Prediction(None, error=problem) if problem else next(answers)
                yield replace(answer, image=str(image) if isinstance(image, Path) else None)

    def features(
        self, images: Sequence[Image], digests: Sequence[bytes], problems: dict[int, str], keep: bool = True
    ) -> Batches:
        """First those that the cache has, and then the others, which it is given to `keep`."""
        rows = {prefix: store.find(digests) for prefix, store in self.stores.items()}
        is_cached = np.all([own >= 0 for own in rows.values()] or [np.zeros(len(images), bool)], axis=0)
        cached, missing = np.flatnonzero(is_cached), np.flatnonzero(~is_cached)
        for start in range(0, len(cached), _CACHED_A_BATCH):
            part = cached[start : start + _CACHED_A_BATCH]
            yield (
                part,
                {
                    prefix + kind: values[rows[prefix][part]]
                    for prefix, store in self.stores.items()
                    for kind, values in store.arrays().items()
                },
            )
        if not len(missing):
            return
        failed: dict[int, str] = {}
        for indices, features in stream([images[i] for i in missing.tolist()], self.reader, failed):
            if self.stores:
                # As the cache has them, so that no answer depends on what it held.
                features = {kind: values.astype("float16") for kind, values in features.items()}
            if keep:
                self._keep([images[i] for i in missing[indices]], features)
            yield missing[indices], features
        problems.update({int(missing[index]): problem for index, problem in failed.items()})

    def _keep(self, images: Sequence[Image], features: Batch) -> None:
        """Only to spare a later fit the work, so a cache that cannot take them stops nothing."""
        if not all(np.isfinite(values).all() for values in features.values()):
            return
        with suppress(ZslError):
            # Taken anew, as a file may have been edited in the hours since a long sort began.
            digests = list(map(fresh_digest, images))
            for prefix, store in self.stores.items():
                store.prepare(len(digests))
                store.append(digests, {kind: features[prefix + kind] for kind in store.layout})
