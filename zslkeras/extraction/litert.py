"""Running graphs that were converted for LiteRT, and keeping them in the cache. This needs no TensorFlow."""

import contextlib
import hashlib
import os
import queue
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, SignatureRunner

from zslkeras.extraction.feature_rows import Batch
from zslkeras.extraction.streams import PIXELS, Runtime
from zslkeras.support.files import cache_folder, written_whole
from zslkeras.support.startup import native_stderr_silenced

_CHECKSUM_BYTES = 32


class Graph:
    """A converted graph that takes one row of each input. Each thread that calls it gets its own interpreter."""

    def __init__(self, contents: bytes) -> None:
        self._contents = contents
        self._idle: queue.SimpleQueue[SignatureRunner] = queue.SimpleQueue()
        # A process's first interpreter announces itself.
        with native_stderr_silenced():
            self._idle.put(runner := self._new_runner())
        self._inputs = tuple(runner.get_input_details())

    def __call__(self, inputs: Batch) -> Batch:
        try:
            runner = self._idle.get_nowait()
        except queue.Empty:
            runner = self._new_runner()
        try:
            results = [
                runner(**{name: inputs[name][row, None].astype("float32") for name in self._inputs})
                for row in range(len(inputs[self._inputs[0]]))
            ]
        finally:
            self._idle.put(runner)
        return {name: np.concatenate([result[name] for result in results]) for name in results[0]}

    def _new_runner(self) -> SignatureRunner:
        interpreter = Interpreter(model_content=self._contents, num_threads=1)
        interpreter.allocate_tensors()
        return interpreter.get_signature_runner()


def litert_runtime(contents: bytes) -> Runtime:
    graph = Graph(contents)

    def run(pixels: np.ndarray, **others: np.ndarray) -> Batch:
        return graph({PIXELS: pixels, **others})

    return Runtime(run, 4, takes_turns=False, rebuild=partial(litert_runtime, contents))


def cached_path(name: str) -> Path:
    return cache_folder() / "backbones" / f"zslkeras-{name}"


def read_cached(name: str) -> bytes | None:
    """None if it is absent, or does not match the checksum that it follows."""
    with contextlib.suppress(OSError), cached_path(name).open("rb", buffering=0) as file:
        checksum, contents = file.read(_CHECKSUM_BYTES), file.read()
        return contents if hashlib.sha256(contents).digest() == checksum else None
    return None


def can_cache() -> bool:
    folder = cached_path("").parent
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def write_cached(name: str, contents: bytes) -> None:
    """A cache that cannot be written only costs time."""
    with contextlib.suppress(OSError), written_whole(cached_path(name)) as file:
        file.write_bytes(hashlib.sha256(contents).digest() + contents)
