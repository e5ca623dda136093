"""Short marks of the rows that a model learnt from, so that it is never scored on them."""

import base64
import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from zslkeras.data.images import content_digests
from zslkeras.data.near_copies import LOOK, image_looks
from zslkeras.data.task import Image, Task

MARK_BYTES = 6


def image_marks(images: Iterable[Image]) -> list[bytes]:
    return [digest[:MARK_BYTES] for digest in content_digests(images)]


def row_marks(task: Task, rows: np.ndarray) -> list[bytes]:
    if task.features is not None:
        return [
            hashlib.sha256(task.features[row].astype("float32").data).digest()[:MARK_BYTES] for row in rows
        ]
    assert task.images is not None
    return image_marks(task.images[row] for row in rows)


def with_images(marks: str, looks: str, images: Sequence[Image]) -> tuple[str, str]:
    """A model's packed marks and looks, once it has learnt from these images too."""
    return pack([*unpack_marks(marks), *image_marks(images)]), pack(
        [*unpack_looks(looks), *image_looks(images)]
    )


def row_looks(task: Task, rows: np.ndarray) -> list[bytes | None]:
    """Ready features have none."""
    if task.features is not None or task.images is None:
        return [None] * len(rows)
    return image_looks([task.images[row] for row in rows])


def pack(marks: Iterable[bytes | None]) -> str:
    return base64.b64encode(b"".join(sorted(set(filter(None, marks))))).decode()


def unpack_marks(packed: str) -> list[bytes]:
    return _unpack(packed, MARK_BYTES)


def unpack_looks(packed: str) -> list[bytes]:
    return _unpack(packed, LOOK.itemsize)


def _unpack(packed: str, width: int) -> list[bytes]:
    joined = base64.b64decode(packed)
    return [joined[start : start + width] for start in range(0, len(joined), width)]


def training_digest(task: Task) -> str:
    """Changes whenever anything that a fit may learn from does."""
    digest = hashlib.sha256(b"".join(row_marks(task, task.train)))
    groups = np.zeros(0) if task.groups is None else task.groups[task.train]
    for array in (task.labels[task.train], groups, task.classes.vectors):
        digest.update(np.ascontiguousarray(array).data)
    digest.update(repr((task.classes.names, task.classes.phrases)).encode())
    return digest.hexdigest()[:16]
