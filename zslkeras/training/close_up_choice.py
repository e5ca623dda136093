"""Deciding, from a few training images, whether a model reads whole pictures or close-ups of their subjects."""

from collections.abc import Sequence

import numpy as np

from zslkeras.config.settings import Settings
from zslkeras.data.images import content_digests
from zslkeras.data.task import Image, Task
from zslkeras.encoders.blocks import PatchEmbedding
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.extraction.extract import subject_boxes
from zslkeras.support.errors import InputError
from zslkeras.support.progress import Progress

_SAMPLE = 48
# The gain comes from the smaller subjects. A tightly cropped one gets a box of about two thirds of its picture.
_SMALL_AREA = 0.4
_SMALL_SHARE = 0.2


def takes_close_ups(encoder: ImageEncoder, task: Task, settings: Settings, progress: Progress) -> bool:
    asked = settings.features.close_up
    possible = isinstance(encoder.blocks[0], PatchEmbedding) and not settings.finetune
    if asked is True and not possible:
        raise InputError("features.close_up needs a DINOv2 backbone, and no --finetune. Drop one of them.")
    if asked != "auto" or not possible:
        return asked is True
    assert task.images is not None
    areas = _subject_areas(encoder, [task.images[row] for row in task.train])
    is_worth_it = bool((areas < _SMALL_AREA).sum() > _SMALL_SHARE * len(areas))
    if is_worth_it:
        progress.note(
            "The subject is a small part of many photos, so each is read as a close-up (features.close_up)."
        )
    return is_worth_it


def _subject_areas(encoder: ImageEncoder, images: Sequence[Image]) -> np.ndarray:
    """Of a sample drawn by content, which changes little with the seed or with a few more photos."""
    by_digest = dict(zip(content_digests(images), images, strict=True))
    sample = [by_digest[digest] for digest in sorted(by_digest)[:_SAMPLE]]
    boxes = subject_boxes(encoder, sample)
    return np.prod(boxes[:, 1] - boxes[:, 0], axis=1)
