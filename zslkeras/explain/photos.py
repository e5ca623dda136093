"""Photos as pages and figures show them."""

import base64
import io

import numpy as np
import PIL.Image

from zslkeras.data.images import read_upright
from zslkeras.data.task import Image

Photo = PIL.Image.Image

_HEAT_COLOURS = np.array([(60, 20, 130), (205, 55, 110), (250, 140, 30), (255, 240, 110)])
_HEAT_OPACITY = 0.72


def open_photo(image: Image, side: int, crop: float = 1.0) -> Photo:
    """The upright photo, `side` pixels long. Below `crop` 1, only the square that a model sees."""
    photo = read_upright(image, side)
    if crop < 1:
        kept = max(round(crop * min(photo.size)), 1)
        left, top = ((length - kept) // 2 for length in photo.size)
        photo = photo.crop((left, top, left + kept, top + kept))
    return scaled(photo, side)


def scaled(photo: Photo, side: int) -> Photo:
    width, height = (max(round(side * length / max(photo.size)), 1) for length in photo.size)
    return photo.resize((width, height), PIL.Image.Resampling.BICUBIC)


def with_heat(photo: Photo, heat: np.ndarray) -> Photo:
    """A map over the photo, which turns grey so that its own colours cannot be taken for the map's."""
    cells = PIL.Image.fromarray(np.uint8(255 * heat / heat.max()))
    levels = cells.resize(photo.size, PIL.Image.Resampling.BICUBIC)
    stops, level = np.linspace(0, 255, len(_HEAT_COLOURS)), np.arange(256)
    bands = [levels.point(np.interp(level, stops, band).round().tolist()) for band in _HEAT_COLOURS.T]
    opacity = levels.point((255 * _HEAT_OPACITY * (level / 255) ** 0.6).round().tolist())
    grey = photo.convert("L").convert("RGB")
    return PIL.Image.composite(PIL.Image.merge("RGB", bands), grey, opacity)


def data_address(photo: Photo) -> str:
    """The photo as an address that needs no file and no network."""
    encoded = io.BytesIO()
    photo.save(encoded, "JPEG", quality=85, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
