"""Reading batches on the workers of a Dask cluster. Each runs `Reader.read`, as a thread here would."""

import pickle
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import batched
from pathlib import Path

from distributed import Client, Future, KilledWorker, Scheduler, WorkerPlugin, get_worker

from zslkeras.data.task import Image
from zslkeras.extraction.streams import Reader, Reading, Readings
from zslkeras.support.errors import InputError, ZslError
from zslkeras.support.progress import Progress

# Seconds of work for a pretrained backbone, beside which the scheduler's share is small.
BATCH_SIZE = 16
_BATCHES_A_THREAD = 3
_CONNECT_SECONDS, _POLL_SECONDS, _PATIENCE_SECONDS = 10, 2, 60
_PREFIX = "zslkeras "


class _Shipped(WorkerPlugin):
    """A reader. The scheduler gives a plugin to every worker, also to one that joins later or is restarted."""

    _opening = threading.Lock()

    def __init__(self, reader: Reader) -> None:
        # Opened by the first batch, as loading a model would stall the worker's event loop.
        self.pickled, self.releases = pickle.dumps(reader), _releases()
        self.reader: Reader | None = None

    def opened(self) -> Reader:
        with self._opening:
            if self.reader is None:
                if (own := _releases()) != self.releases:
                    raise InputError(f"A worker has {own}. Give it the same as here: {self.releases}.")
                self.reader = pickle.loads(self.pickled)
                self.reader.runtime  # noqa: B018 (built once, not by each thread)
        return self.reader


def _releases() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("zslkeras", "ai-edge-litert", "tensorflow"))


def _read(plugin: str, images: Sequence[Image]) -> Reading:
    return get_worker().plugins[plugin].opened().read(images)


def _abandoned_plugins(dask_scheduler: Scheduler) -> list[str]:
    """Those of runs that were killed."""
    ours = (name for name in dask_scheduler.worker_plugins if name.startswith(_PREFIX))
    return [name for name in ours if name.split()[1] not in dask_scheduler.clients]


class Cluster:
    def __init__(self, address: str, progress: Progress) -> None:
        self._address, self._progress = address, progress
        self._plugins: dict[Reader, str] = {}
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}. Start one, and give its address as tcp://HOST:PORT."
            ) from error

    def close(self) -> None:
        # Whatever this fails to remove, the next run does.
        with closing(self._client), suppress(Exception):
            for name in self._plugins.values() if self._client.status == "running" else ():
                self._client.unregister_worker_plugin(name)

    def threads(self) -> int:
        return sum(self._client.nthreads().values())

    def readings(self, images: Iterable[Image], reader: Reader) -> Readings:
        pending: deque[tuple[Sequence[Image], Future]] = deque()
        try:
            plugin, ahead, counted = self._plugin_for(reader), 1, -float("inf")
            for batch in batched(images, BATCH_SIZE, strict=False):
                # Workers come and go.
                if time.monotonic() - counted > _POLL_SECONDS:
                    ahead, counted = _BATCHES_A_THREAD * max(self.threads(), 1), time.monotonic()
                sent = [each.absolute() if isinstance(each, Path) else each for each in batch]
                pending.append((batch, self._client.submit(_read, plugin, sent, pure=False)))
                yield from self._finished(pending, ahead, reader)
            yield from self._finished(pending, 0, reader)
        except KilledWorker as error:
            raise ZslError(
                "Several workers died on one batch. Give each more memory or fewer threads, and run this again."
            ) from error
        except (CancelledError, OSError) as error:
            raise ZslError(f"The cluster at {self._address} was lost ({error}). Run this again.") from error

    def _plugin_for(self, reader: Reader) -> str:
        if reader not in self._plugins:
            assert reader.runtime.rebuild is not None
            name = self._plugins[reader] = f"{_PREFIX}{self._client.id} {len(self._plugins)}"
            shipped = _Shipped(replace(reader, build=reader.runtime.rebuild))
            try:
                self._ship(shipped, name)
            except OSError:
                # A worker may have died while it was being sent.
                self._ship(shipped, name)
            # Dask passes on another process's failure to import as a bare Exception.
            except Exception as error:
                raise InputError(
                    f"The cluster cannot take the model ({error}). Install this zslkeras for the scheduler and "
                    "for every worker."
                ) from error
        return self._plugins[reader]

    def _ship(self, shipped: _Shipped, name: str) -> None:
        for abandoned in self._client.run_on_scheduler(_abandoned_plugins):
            # Another run may have been first.
            with suppress(ValueError):
                self._client.unregister_worker_plugin(abandoned)
        self._client.register_plugin(shipped, name)

    def _finished(
        self, pending: deque[tuple[Sequence[Image], Future]], left: int, reader: Reader
    ) -> Iterator[tuple[Sequence[Image], Reading]]:
        """The oldest batches, until this many are `left`."""
        while len(pending) > left:
            batch, future = pending.popleft()
            reading = self._result(future)
            yield batch, replace(reading, problems=_as_found_here(reading.problems, batch, reader))

    def _result(self, future: Future) -> Reading:
        """The scheduler gives the batch of a worker that has died to another."""
        waited = 0
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=_POLL_SECONDS)
            waited = 0 if self.threads() else waited + _POLL_SECONDS
            if waited == _POLL_SECONDS:
                self._progress.note(f"{self._address} has no workers. Waiting for one.")
            if waited >= _PATIENCE_SECONDS:
                raise ZslError(
                    f"No worker came. Start some with `dask worker {self._address}`, and run this again."
                )


def _as_found_here(problems: dict[int, str], batch: Sequence[Image], reader: Reader) -> dict[int, str]:
    """A picture is unreadable only if it is so here too. Otherwise a worker's fault would cost rows."""
    found = {}
    for place, problem in problems.items():
        try:
            reader.decode(batch[place])
        except InputError as error:
            found[place] = str(error)
        else:
            raise ZslError(
                f"A worker cannot read a picture that is readable here. {problem} Every worker needs the "
                "photos under the same paths, and the same extras."
            )
    return found
