"""A pile of unlabelled photos."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zslkeras.config.settings import InMemory
from zslkeras.data.images import find_images
from zslkeras.data.names import counted
from zslkeras.data.near_copies import NO_CLASS, first_alike, image_looks
from zslkeras.data.pictures import as_images
from zslkeras.data.task import Image
from zslkeras.support.errors import InputError
from zslkeras.support.sampling import evenly_spaced

_MOST_PHOTOS, _MOST_SCORES = 20_000, 50_000_000


def read_pile(
    given: Path | InMemory, labelled: Sequence[bytes | None], classes: int
) -> tuple[list[Image], list[str]]:
    """Each photo once, and notes. One that has the look of a `labelled` photo is left out, as that may be scored."""
    notes: list[str] = []
    if isinstance(given, Path) and not given.expanduser().is_dir():
        raise InputError(f"--unlabelled: {given} is not a folder. Give one that holds photos, at any depth.")
    images = (
        as_images(given.value)
        if isinstance(given, InMemory)
        else find_images([given.expanduser()], notes.append)
    )
    rows = evenly_spaced(np.arange(len(images)), min(_MOST_PHOTOS, _MOST_SCORES // classes))
    looks = [*labelled, *image_looks([images[row] for row in rows])]
    is_first = first_alike(looks, np.full(len(looks), NO_CLASS)) == np.arange(len(looks))
    kept = rows[(is_first & np.array([look is not None for look in looks], bool))[len(labelled) :]]
    notes.append(
        f"{counted(len(kept), 'unlabelled photo')}, of {len(images):,}: no copy, and none that is labelled."
    )
    return [images[row] for row in kept.tolist()], notes
