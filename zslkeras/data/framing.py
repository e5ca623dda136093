"""From an image file to the square of pixels that a backbone reads, with no TensorFlow.

A SavedModel has no Pillow, so `encoders/decoding.py` does the same in graph ops.
"""

from dataclasses import dataclass

import numpy as np
import PIL.Image

from zslkeras.data.images import read_pixels
from zslkeras.data.orientation import TURNS
from zslkeras.data.resampling import resized
from zslkeras.data.task import Image

_ZOOM = 0.85


@dataclass(frozen=True)
class Framing:
    side: int
    interpolation: str
    crop: float = 1.0
    """Below 1, only a central square is kept, which spans this share of the short side."""
    view: int = 0
    """0 is the plain image. Odd views are mirrored, and each further pair zooms into a corner."""

    def pixels(self, image: Image) -> np.ndarray:
        """uint8 `[side, side, 3]`."""
        pixels, orientation = read_pixels(image, round(self.side / self.crop))
        if self.crop < 1:
            kept = max(round(np.float32(self.crop) * min(pixels.shape[:2])), 1)
            top, left = ((length - kept) // 2 for length in pixels.shape[:2])
            pixels = pixels[top : top + kept, left : left + kept]
        pixels = resized(pixels, self.side, self.interpolation)
        # The small square is much quicker to turn than the whole photo.
        if orientation in TURNS:
            pixels = np.asarray(PIL.Image.fromarray(pixels).transpose(TURNS[orientation]))
        if self.view >= 2:
            kept = round(_ZOOM * self.side)
            top, left = ((self.side - kept) * edge for edge in divmod((self.view // 2 - 1) % 4, 2))
            pixels = resized(pixels[top : top + kept, left : left + kept], self.side, self.interpolation)
        return pixels[:, ::-1] if self.view % 2 else pixels
