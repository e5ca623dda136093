"""Image files as callers send them. A server has no Pillow, so graph ops do the work of `read_encoded`.

A file either gets the very pixels that it has in Python, or fails with INVALID_ARGUMENT.
"""

import tensorflow as tf

from zslkeras.data.orientation import UPRIGHT
from zslkeras.data.png_chunks import SIGNATURE
from zslkeras.encoders.decoding import JPEG_MAGIC, decode_png, upright_square
from zslkeras.encoders.file_ops import only_if, starts_with
from zslkeras.serving.sent_files.bmp import decode_bmp
from zslkeras.serving.sent_files.gif import decode_gif
from zslkeras.serving.sent_files.jpeg import jpeg_orientation
from zslkeras.serving.sent_files.png import png_orientation

# These graphs suit every model, so a process traces them once.
_shared = tf.function(autograph=False, input_signature=[tf.TensorSpec((), "string")])


def decode_sent(contents: tf.Tensor, size: int, interpolation: str, crop: float = 1.0) -> tf.Tensor:
    """As `decoding.decode`, for any JPEG, PNG, GIF or BMP file."""
    return upright_square(contents, _orientation(contents), _decode_other, size, interpolation, crop)


@_shared
def _orientation(contents: tf.Tensor) -> tf.Tensor:
    return tf.switch_case(
        _index_of(contents, JPEG_MAGIC, SIGNATURE),
        [lambda: jpeg_orientation(contents), lambda: png_orientation(contents), lambda: tf.constant(UPRIGHT)],
    )


@_shared
def _decode_other(contents: tf.Tensor) -> tf.Tensor:
    # TensorFlow would go on to WebP and others, with no orientation and no limit.
    index = _index_of(contents, SIGNATURE, b"GIF8", b"BM")
    pixels = tf.switch_case(
        only_if(index < 3, index, "An image must be a JPEG, PNG, GIF or BMP file."),
        [lambda: decode_png(contents), lambda: decode_gif(contents), lambda: decode_bmp(contents)],
    )
    return tf.ensure_shape(pixels, (None, None, 3))


def _index_of(contents: tf.Tensor, *magics: bytes) -> tf.Tensor:
    """Which of them the file starts with, or else their number."""
    matches = tf.stack([starts_with(contents, magic) for magic in magics])
    return tf.reduce_min(tf.where(matches, tf.range(len(magics)), len(magics)))
