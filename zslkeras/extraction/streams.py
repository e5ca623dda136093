"""Many images through a backbone, a batch at a time and in order. Nothing here needs TensorFlow."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched, tee
from typing import Protocol

import numpy as np

from zslkeras.data.framing import Framing
from zslkeras.data.task import Image
from zslkeras.extraction.cache import Batches
from zslkeras.extraction.feature_rows import Batch
from zslkeras.support.errors import InputError

PIXELS = "pixels"

# Each thread of LiteRT holds its own copy of the weights.
_MOST_THREADS = 16
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Runtime:
    run: Callable[..., Batch]
    """From uint8 `pixels` to features."""
    batch_size: int
    takes_turns: bool = True
    """Whether threads must call `run` one at a time. TensorFlow's fused oneDNN convolutions race."""
    rebuild: Callable[[], Runtime] | None = None
    """Makes its like, and can be pickled. Without this it runs here, even where there is a cluster."""


@dataclass(frozen=True, eq=False)
class Reading:
    """What came of one batch."""

    features: Batch
    """Of its readable images."""
    problems: dict[int, str]
    """For each of the others, by its place in the batch."""


@dataclass(eq=False)
class Reader:
    """Decodes a batch and runs it. The runtime is built when it is first needed."""

    framings: Mapping[str, Framing]
    """By the names under which the runtime takes their pixels."""
    build: Callable[[], Runtime]

    @cached_property
    def runtime(self) -> Runtime:
        return self.build()

    def decode(self, image: Image) -> dict[Framing, np.ndarray]:
        return {framing: framing.pixels(image) for framing in set(self.framings.values())}

    def read(self, images: Sequence[Image]) -> Reading:
        decoded, problems = [], {}
        for place, image in enumerate(images):
            try:
                decoded.append(self.decode(image))
            except InputError as error:
                problems[place] = str(error)
        if not decoded:
            return Reading({}, problems)
        inputs = {name: np.stack([each[own] for each in decoded]) for name, own in self.framings.items()}
        with _ONE_AT_A_TIME if self.runtime.takes_turns else nullcontext():
            return Reading(self.runtime.run(**inputs), problems)


def side_by_side(builds: Mapping[str, Callable[[], Runtime]]) -> Runtime:
    """Several backbones as one. Each has a prefix, which goes before the names of its pixels and its features."""
    runtimes = {prefix: build() for prefix, build in builds.items()}

    def run(**inputs: np.ndarray) -> Batch:
        return {
            prefix + kind: values
            for prefix, runtime in runtimes.items()
            for kind, values in runtime.run(inputs[prefix + PIXELS]).items()
        }

    rebuilds = {prefix: each.rebuild for prefix, each in runtimes.items() if each.rebuild}
    rebuild = partial(side_by_side, rebuilds) if len(rebuilds) == len(runtimes) else None
    return Runtime(run, runtimes[""].batch_size, any(each.takes_turns for each in runtimes.values()), rebuild)


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def _own_threads() -> int:
    return min(usable_cores(), _MOST_THREADS)


type Readings = Iterator[tuple[Sequence[Image], Reading]]


class Workers(Protocol):
    def threads(self) -> int: ...

    def readings(self, images: Iterable[Image], reader: Reader) -> Readings: ...


current_cluster: ContextVar[Workers | None] = ContextVar("cluster", default=None)


def threads_at_hand() -> int:
    return cluster.threads() if (cluster := current_cluster.get()) else _own_threads()


def readings(images: Iterable[Image], reader: Reader) -> Readings:
    """Each batch with what came of it. Only a few are taken from `images` ahead of those that are yielded."""
    if (cluster := current_cluster.get()) and reader.runtime.rebuild:
        yield from cluster.readings(images, reader)
        return
    sent, kept = tee(batched(images, reader.runtime.batch_size, strict=False))
    threads = _own_threads()
    with ThreadPoolExecutor(threads) as pool:
        yield from zip(kept, pool.map(reader.read, sent, buffersize=2 * threads), strict=True)


def stream(images: Iterable[Image], reader: Reader, problems: dict[int, str]) -> Batches:
    """Features in order. Unreadable images are left out, and explained in `problems`."""
    start = 0
    for batch, reading in readings(images, reader):
        problems.update({start + place: problem for place, problem in reading.problems.items()})
        if reading.features:
            yield start + np.delete(np.arange(len(batch)), list(reading.problems)), reading.features
        start += len(batch)
