"""Drawings, for someone who has no photos at hand."""

import io
from collections.abc import Iterator

import numpy as np

from zslkeras.data.sources.drawing import draw_shapes
from zslkeras.data.sources.shapes import shape_classes

# The plain names of these shapes would leave nothing to correct.
NAMES, ABOUT = ("arrowhead", "block", "dot", "plus sign"), "shapes"


def drawings(count: int, seed: int | None = None) -> Iterator[tuple[str, bytes]]:
    """PNG files with their names, which say what they show."""
    rng, classes = np.random.default_rng(seed), list(shape_classes().items())
    for index in rng.permutation(len(classes))[:count]:
        (name, (attributes, _)), encoded = classes[index], io.BytesIO()
        draw_shapes(**attributes, rng=rng)[0].save(encoded, "PNG")
        yield f"{name}.png", encoded.getvalue()
