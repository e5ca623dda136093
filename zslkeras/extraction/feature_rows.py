"""Features of many images, read a batch at a time from wherever they lie."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from zslkeras.support.spilling import spilled

Batch = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class FeatureRows:
    columns: Mapping[str, tuple[np.ndarray, np.ndarray]]
    """For each kind of feature: an array, usually memory-mapped, and the position in it of each row."""

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray], positions: np.ndarray | None = None) -> FeatureRows:
        return cls(
            {name: (a, np.arange(len(a)) if positions is None else positions) for name, a in arrays.items()}
        )

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()))[1])

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def shape(self, name: str) -> tuple[int, ...]:
        return self.columns[name][0].shape[1:]

    def take(self, rows: np.ndarray) -> FeatureRows:
        return FeatureRows({name: (array, at[rows]) for name, (array, at) in self.columns.items()})

    def only(self, names: Iterable[str]) -> FeatureRows:
        return FeatureRows({name: self.columns[name] for name in names})

    def batch(self, rows: np.ndarray | slice) -> Batch:
        return {name: array[at[rows]] for name, (array, at) in self.columns.items()}

    def batches(self, size: int) -> Iterator[Batch]:
        return (self.batch(slice(start, start + size)) for start in range(0, len(self), size))

    def gathered(self, function: Callable[[Batch], Mapping[str, Any]], batch_size: int = 256) -> Batch:
        """Apply `function` to every batch, and join the results in memory."""
        results = [function(batch) for batch in self.batches(batch_size)]
        return {name: np.concatenate([result[name] for result in results]) for name in results[0]}

    def mapped(self, function: Callable[[Batch], Mapping[str, Any]], batch_size: int) -> FeatureRows:
        """Apply `function` to every batch. The results go to temporary files, not to memory."""
        return FeatureRows.of(spilled(map(function, self.batches(batch_size))))
