"""Draw the pictures of the `shapes` data set."""

import colorsys

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ImageChops, ImageDraw

SIZE = 64
_OVERSAMPLING = 2


def _ring(corners: int, radius: float, start: float = 0.0) -> NDArray[np.complex128]:
    return np.asarray(radius * np.exp(2j * np.pi * (np.arange(corners) / corners + start)), np.complex128)


_ARM = np.array([0.3 - 0.3j, 1.05 - 0.3j, 1.05 + 0.3j])
# Outlines are complex numbers, so that one product turns and scales them.
_OUTLINES = {
    "circle": _ring(28, 0.92),
    "square": _ring(4, 1.12, start=1 / 8),
    "triangle": _ring(3, 1.2, start=-1 / 4),
    "cross": np.concatenate([_ARM * 1j**quarter for quarter in range(4)]),
}
ATTRIBUTES = {
    "shape": tuple(_OUTLINES),
    "colour": ("red", "yellow", "green", "cyan", "blue", "magenta"),
    "texture": ("solid", "striped"),
    "count": ("one", "two"),
}


def draw_shapes(
    shape: str, colour: str, texture: str, count: str, rng: np.random.Generator
) -> tuple[PIL.Image.Image, NDArray[np.bool_]]:
    """Draw one picture, with values from ATTRIBUTES. Also return the mask of the pixels on its objects."""
    side = SIZE * _OVERSAMPLING
    objects = PIL.Image.new("L", (side, side))
    pen = ImageDraw.Draw(objects)
    for centre, radius in _places(count, rng):
        outline = side * (centre + radius * np.exp(1j * rng.uniform(-0.3, 0.3)) * _OUTLINES[shape])
        pen.polygon(outline.view(np.float64).tolist(), fill=255)
    mask = objects.reduce(_OVERSAMPLING)

    hue = ATTRIBUTES["colour"].index(colour) / len(ATTRIBUTES["colour"]) + rng.uniform(-0.025, 0.025)
    paint = _colour(hue % 1, rng.uniform(0.7, 0.95), rng.uniform(0.8, 1.0))
    picture = PIL.Image.new(
        "RGB", mask.size, _colour(rng.random(), rng.uniform(0, 0.25), rng.uniform(0.05, 0.3))
    )
    picture.paste(paint, mask=mask)
    if texture == "striped":
        picture.paste((255, 255, 255), mask=ImageChops.multiply(mask, _stripes(rng)))
    return picture, np.asarray(mask) > 127


def _places(count: str, rng: np.random.Generator) -> list[tuple[complex, float]]:
    """Centres and radii, as shares of the side. Two objects lie in opposite corners and never touch."""
    middle = 0.5 + 0.5j
    if count == "one":
        return [(middle + complex(*rng.uniform(-0.18, 0.18, 2)), rng.uniform(0.18, 0.25))]
    corner = complex(0.235, 0.235 if rng.random() < 0.5 else -0.235)
    return [
        (middle + way * corner + complex(*rng.uniform(-0.03, 0.03, 2)), rng.uniform(0.16, 0.2))
        for way in (1, -1)
    ]


def _stripes(rng: np.random.Generator) -> PIL.Image.Image:
    steps = np.arange(SIZE, dtype=np.float32) * (2 * np.pi / 5)
    slope, phase = rng.uniform(-0.3, 0.3), rng.uniform(0, 2 * np.pi)
    wave = np.sin(steps[:, None] + slope * steps + phase)
    return PIL.Image.fromarray((np.clip(1.5 * wave, 0, 1) * 255).astype(np.uint8))


def _colour(hue: float, saturation: float, value: float) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, saturation, value))
