"""Holding in temporary files what would grow too large for memory."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import IO, Any

import numpy as np


def spilled(batches: Iterable[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """For each name, its arrays joined row after row, and memory-mapped. The mapping outlives the file."""
    with ExitStack() as stack:
        files: dict[str, IO[bytes]] = {}
        for batch in batches:
            last = {name: np.asarray(values) for name, values in batch.items()}
            files = files or {name: stack.enter_context(tempfile.TemporaryFile()) for name in last}
            for name, values in last.items():
                files[name].write(values.tobytes())
                files[name].flush()
        return {
            name: np.asarray(np.memmap(file, last[name].dtype, "r")).reshape(-1, *last[name].shape[1:])
            for name, file in files.items()
        }
