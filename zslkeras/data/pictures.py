"""Pictures in whatever form a caller holds them."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from zslkeras.data.images import find_images, upright_rgb
from zslkeras.data.task import Image
from zslkeras.support.errors import InputError

Picture = str | Path | bytes | np.ndarray | PIL.Image.Image
"""A file or folder, a file's contents, or pixels: uint8 `[height, width, 3]`, or a Pillow image."""


def as_images(pictures: Picture | Iterable[Picture]) -> list[Image]:
    """Expand folders, and encode pixels without loss, so that all go through the same decoder."""
    is_batch = isinstance(pictures, np.ndarray) and pictures.ndim == 4
    listed: Any = [pictures] if isinstance(pictures, Picture) and not is_batch else pictures
    images: list[Image] = []
    for picture in listed:
        if isinstance(picture, str | Path):
            images += find_images([Path(picture).expanduser()])
        else:
            images.append(picture if isinstance(picture, bytes) else _png(picture))
    return images


def _png(picture: np.ndarray | PIL.Image.Image) -> bytes:
    if not isinstance(picture, PIL.Image.Image):
        pixels = np.asarray(picture)
        if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (3,), (4,)) or pixels.ndim < 2:
            raise InputError(
                f"Pixels must be uint8 [height, width, 3]. Received: {pixels.dtype} {pixels.shape}."
            )
        picture = PIL.Image.fromarray(pixels)
    encoded = io.BytesIO()
    upright_rgb(picture).save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()
