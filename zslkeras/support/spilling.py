"""Holding in temporary files what would grow too large for memory."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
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


@contextmanager
def spilled_paths(paths: Iterable[Path]) -> Iterator[tuple[int, Iterator[Path]]]:
    """How many `paths` there are, and the same again."""
    with tempfile.TemporaryFile("w+", encoding="ascii") as file:
        count = 0
        for path in paths:
            file.write(json.dumps(str(path)) + "\n")
            count += 1
        file.seek(0)
        yield count, (Path(json.loads(line)) for line in file)
