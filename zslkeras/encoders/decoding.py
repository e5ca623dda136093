"""Encoded files to upright pixels, in graph ops: the one decoder of training, prediction and serving."""

from collections.abc import Callable

import keras
import tensorflow as tf

from zslkeras.data.deep_grey import top_eight_bits
from zslkeras.data.orientation import TURNS, UPRIGHT, jpeg_opening
from zslkeras.data.png_chunks import AFTER_HEADER, orientation_chunk
from zslkeras.encoders.file_ops import holds, is_among, on_white, only_if, part_of, starts_with, unless_huge

VERSION = 2
"""Part of the cache key: raise it with any change that moves a pixel."""

JPEG_MAGIC = b"\xff\xd8"

_JPEG_RATIOS = (1, 2, 4, 8)
_GREY, _GREY_ALPHA, _COLOUR_ALPHA = 0, 4, 6


def decode(contents: tf.Tensor, size: int, interpolation: str, crop: float = 1.0) -> tf.Tensor:
    """Decode what `read_encoded` gives to uint8 `[size, size, 3]`. See `resize` for `crop`."""
    of_jpeg, of_png = _stated(contents, 0, jpeg_opening), _stated(contents, AFTER_HEADER, orientation_chunk)
    orientation = tf.where(starts_with(contents, JPEG_MAGIC), of_jpeg, of_png)
    return upright_square(contents, orientation, decode_png, size, interpolation, crop)


def upright_square(
    contents: tf.Tensor,
    orientation: tf.Tensor,
    decode_other: Callable[[tf.Tensor], tf.Tensor],
    size: int,
    interpolation: str,
    crop: float,
) -> tf.Tensor:
    """As `decode`, for a JPEG or a file that `decode_other` reads, whose `orientation` is known."""

    def from_jpeg() -> tf.Tensor:
        # The small square is much quicker to turn than the whole photo.
        return _upright(
            resize(_decode_jpeg(contents, round(size / crop)), size, interpolation, crop), orientation
        )

    def from_other() -> tf.Tensor:
        return resize(_upright(decode_other(contents), orientation), size, interpolation, crop)

    return tf.ensure_shape(tf.cond(starts_with(contents, JPEG_MAGIC), from_jpeg, from_other), (size, size, 3))


def resize(pixels: tf.Tensor, size: int, interpolation: str, crop: float = 1.0) -> tf.Tensor:
    """Resize a whole image, or below `crop` 1 a central square spanning that share of its short side."""
    if crop < 1:
        shape = tf.shape(pixels)[-3:-1]
        side = tf.maximum(tf.cast(tf.round(crop * tf.cast(tf.reduce_min(shape), "float32")), "int32"), 1)
        top, left = tf.unstack((shape - side) // 2)
        pixels = pixels[..., top : top + side, left : left + side, :]
    resized = tf.image.resize(pixels, (size, size), method=interpolation, antialias=True)
    return tf.cast(tf.clip_by_value(resized + 0.5, 0, 255), "uint8")


def decode_png(contents: tf.Tensor) -> tf.Tensor:
    """As stored, on a white background."""
    header = tf.io.decode_raw(contents, "int32", little_endian=False, fixed_length=28)
    contents = only_if(tf.equal(header[3], int.from_bytes(b"IHDR")), contents, "This PNG has no header.")
    contents = unless_huge(contents, header[4:6])
    depth, colour_type = header[6] // 2**24, header[6] // 2**16 % 256

    def deep_grey() -> tf.Tensor:
        pixels = tf.io.decode_png(contents, channels=4, dtype="uint16")
        grey = top_eight_bits(tf.cast(pixels[..., 0], "float32"), keras.ops)
        grey, alpha = tf.cast(grey, "uint8"), tf.cast(tf.cast(pixels[..., 3], "int32") // 256, "uint8")
        return on_white(tf.stack([grey, grey, grey, alpha], axis=-1))

    def with_alpha() -> tf.Tensor:
        pixels = tf.io.decode_png(contents, channels=4)
        # If the file has no alpha after all, TensorFlow fills in the top value of the file's depth, not 255.
        is_filler = tf.reduce_all(tf.equal(pixels[..., 3], tf.cast(2 ** tf.minimum(depth, 8) - 1, "uint8")))
        return tf.cond(is_filler, lambda: pixels[..., :3], lambda: on_white(pixels))

    is_deep_grey = tf.equal(depth, 16) & is_among(colour_type, [_GREY, _GREY_ALPHA])
    may_have_alpha = is_among(colour_type, [_GREY_ALPHA, _COLOUR_ALPHA]) | holds(contents, b"tRNS")
    return tf.switch_case(
        tf.where(is_deep_grey, 2, tf.cast(may_have_alpha, "int32")),
        [lambda: tf.io.decode_png(contents, channels=3), with_alpha, deep_grey],
    )


def _decode_jpeg(contents: tf.Tensor, least_side: int) -> tf.Tensor:
    """Decode, as stored, at the smallest scale that leaves both sides at least `least_side` long."""
    sides = tf.io.extract_jpeg_shape(contents)[:2]
    contents = unless_huge(contents, sides)

    def at(ratio: int) -> Callable[[], tf.Tensor]:
        return lambda: tf.io.decode_jpeg(contents, 3, ratio=ratio, dct_method="INTEGER_ACCURATE")

    fits = tf.reduce_min(sides) >= least_side * tf.constant(_JPEG_RATIOS[1:])
    return tf.switch_case(tf.reduce_sum(tf.cast(fits, "int32")), [at(ratio) for ratio in _JPEG_RATIOS])


def _stated(contents: tf.Tensor, at: int, statement: Callable[[int], bytes]) -> tf.Tensor:
    """The orientation whose `statement` stands at this place."""
    statements = list(map(statement, TURNS))
    there = part_of(contents, at, len(statements[0]))
    return tf.reduce_max(tf.where(tf.equal(there, statements), list(TURNS), UPRIGHT))


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def turn() -> tf.Tensor:
        turned = tf.transpose(pixels, tf.where(orientation >= 5, (1, 0, 2), (0, 1, 2)))
        down, across = (
            tf.where(is_among(orientation, flipped), -1, 1) for flipped in ([3, 4, 7, 8], [2, 3, 6, 7])
        )
        return tf.ensure_shape(turned[::down, ::across], (None, None, 3))

    return tf.cond(is_among(orientation, list(TURNS)), turn, lambda: pixels)
