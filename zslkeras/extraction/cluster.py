"""`--cluster`. Dask is an extra, and is imported only when it is asked for."""

import importlib.util
from collections.abc import Iterator
from contextlib import closing, contextmanager

from zslkeras.extraction.streams import current_cluster
from zslkeras.support.errors import InputError
from zslkeras.support.progress import Progress


@contextmanager
def on_cluster(address: str | None, progress: Progress) -> Iterator[None]:
    """Inside this, backbones run on the workers of that Dask scheduler, if one is given."""
    if address is None:
        yield
        return
    if not importlib.util.find_spec("distributed"):
        raise InputError('--cluster needs the extra `cluster`. Run `pip install "dask[distributed]"`.')
    from zslkeras.extraction.dask_workers import Cluster

    with closing(Cluster(address, progress)) as cluster, current_cluster.set(cluster):
        yield
