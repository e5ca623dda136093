"""Short marks of the rows that a model learnt from, so that it is never scored on them."""

import base64
import hashlib
from collections.abc import Iterable

import numpy as np

from zslkeras.data.images import content_digests
from zslkeras.data.task import Image, Task

_BYTES = 6


def image_marks(images: Iterable[Image]) -> list[bytes]:
    return [digest[:_BYTES] for digest in content_digests(images)]


def row_marks(task: Task, rows: np.ndarray) -> list[bytes]:
    if task.features is not None:
        return [hashlib.sha256(task.features[row].astype("float32").data).digest()[:_BYTES] for row in rows]
    assert task.images is not None
    return image_marks(task.images[row] for row in rows)


def pack(marks: Iterable[bytes]) -> str:
    return base64.b64encode(b"".join(sorted(set(marks)))).decode()


def unpack(packed: str) -> set[bytes]:
    joined = base64.b64decode(packed)
    return {joined[start : start + _BYTES] for start in range(0, len(joined), _BYTES)}


def training_digest(task: Task) -> str:
    """Changes whenever anything that a fit may learn from does."""
    digest = hashlib.sha256(b"".join(row_marks(task, task.train)))
    groups = np.zeros(0) if task.groups is None else task.groups[task.train]
    for array in (task.labels[task.train], groups, task.classes.vectors):
        digest.update(np.ascontiguousarray(array).data)
    digest.update(repr((task.classes.names, task.classes.phrases)).encode())
    return digest.hexdigest()[:16]
