"""Encoded files to upright pixels, in graph ops: the one decoder of training, prediction and serving."""

from collections.abc import Callable

import tensorflow as tf

from zslkeras.data.limits import MAX_PIXELS

VERSION = 1
"""Part of the cache key: raise it with any change that moves a pixel."""

_JPEG_RATIOS = (1, 2, 4, 8)
_EXIF_BYTES = 1 << 16
_ORIENTATION_TAG = 0x0112
# In the seventh 32-bit word of a PNG, whose second byte is the colour type.
_PNG_ALPHA_BIT = 4 << 16


def decode(contents: tf.Tensor, size: int, interpolation: str, crop: float = 1.0) -> tf.Tensor:
    """Decode one JPEG, PNG, GIF or BMP file to uint8 `[size, size, 3]`. See `resize` for `crop`."""
    is_jpeg = _starts_with(contents, b"\xff\xd8")

    def not_jpeg() -> tf.Tensor:
        is_png = _starts_with(contents, b"\x89PNG")
        return tf.cond(is_png, lambda: _decode_png(contents), lambda: _decode_other(contents))

    pixels = tf.cond(is_jpeg, lambda: _decode_jpeg(contents, round(size / crop)), not_jpeg)
    orientation = _orientation(contents, tf.where(is_jpeg, b"Exif\0\0", b"eXIf"))
    # Turning the small square gives the same pixels as turning the whole photo.
    return tf.ensure_shape(_upright(resize(pixels, size, interpolation, crop), orientation), (size, size, 3))


def resize(pixels: tf.Tensor, size: int, interpolation: str, crop: float = 1.0) -> tf.Tensor:
    """Resize a whole image, or below `crop` 1 a central square spanning that share of its short side."""
    if crop < 1:
        shape = tf.shape(pixels)[-3:-1]
        side = tf.maximum(tf.cast(tf.round(crop * tf.cast(tf.reduce_min(shape), "float32")), "int32"), 1)
        top, left = tf.unstack((shape - side) // 2)
        pixels = pixels[..., top : top + side, left : left + side, :]
    resized = tf.image.resize(pixels, (size, size), method=interpolation, antialias=True)
    return tf.cast(tf.clip_by_value(resized + 0.5, 0, 255), "uint8")


def _starts_with(contents: tf.Tensor, magic: bytes) -> tf.Tensor:
    return tf.equal(tf.strings.substr(contents, 0, len(magic)), magic)


def _split_at(contents: tf.Tensor, mark: tf.Tensor | bytes) -> tf.Tensor:
    """What comes before and after the first `mark`; the whole file alone if it has none."""
    return tf.raw_ops.StringSplitV2(input=[contents], sep=mark, maxsplit=1).values


def _unless_huge(contents: tf.Tensor, sides: tf.Tensor) -> tf.Tensor:
    """`contents`, once the `sides` that its header declares have been checked."""
    fits = tf.reduce_prod(tf.cast(sides, "float64")) <= MAX_PIXELS
    with tf.control_dependencies([tf.Assert(fits, [f"An image may have {MAX_PIXELS:,} pixels at most."])]):
        return tf.identity(contents)


def _decode_jpeg(contents: tf.Tensor, least_side: int) -> tf.Tensor:
    """Decode at the smallest scale that leaves both sides at least `least_side` long."""
    sides = tf.io.extract_jpeg_shape(contents)[:2]
    contents = _unless_huge(contents, sides)

    def at(ratio: int) -> Callable[[], tf.Tensor]:
        return lambda: tf.io.decode_jpeg(contents, 3, ratio=ratio, dct_method="INTEGER_ACCURATE")

    fits = tf.reduce_min(sides) >= least_side * tf.constant(_JPEG_RATIOS[1:])
    return tf.switch_case(tf.reduce_sum(tf.cast(fits, "int32")), [at(ratio) for ratio in _JPEG_RATIOS])


def _decode_png(contents: tf.Tensor) -> tf.Tensor:
    """Decode onto a white background."""
    header = tf.io.decode_raw(contents, "int32", little_endian=False, fixed_length=28)
    contents = _unless_huge(contents, header[4:6])

    def on_white() -> tf.Tensor:
        pixels = tf.io.decode_png(contents, channels=4)
        colour, alpha = pixels[..., :3], pixels[..., 3:]

        def blend() -> tf.Tensor:
            ink = tf.cast(255 - colour, "float32") * (tf.cast(alpha, "float32") / 255)
            return tf.cast(255.5 - ink, "uint8")

        return tf.cond(tf.reduce_min(alpha) < 255, blend, lambda: colour)

    # TensorFlow garbles a PNG of under 8 bits when it adds an alpha channel that the file lacks.
    has_alpha = tf.bitwise.bitwise_and(header[6], _PNG_ALPHA_BIT) > 0
    has_alpha |= tf.size(_split_at(contents, b"tRNS")) > 1
    return tf.cond(has_alpha, on_white, lambda: tf.io.decode_png(contents, channels=3))


def _decode_other(contents: tf.Tensor) -> tf.Tensor:
    header = tf.cast(tf.io.decode_raw(contents, "uint16", fixed_length=30), "int32")
    # A BMP is as long as its pixels, so only a GIF can declare more than it holds.
    contents = _unless_huge(contents, tf.where(_starts_with(contents, b"GIF"), header[3:5], 0))
    pixels = tf.io.decode_image(contents, channels=3, expand_animations=False)

    def from_palette() -> tf.Tensor:
        table = tf.io.decode_raw(
            tf.strings.substr(contents, 14 + header[7], 1024), "uint8", fixed_length=1024
        )
        return tf.gather(tf.reshape(table, (256, 4))[:, 2::-1], tf.cast(pixels[..., 0], "int32"))

    # TensorFlow takes an 8-bit BMP's palette indices for shades of grey.
    has_palette = _starts_with(contents, b"BM") & tf.equal(header[14], 8)
    return tf.cond(has_palette, from_palette, lambda: pixels)


def _orientation(contents: tf.Tensor, exif_mark: tf.Tensor) -> tf.Tensor:
    """The EXIF orientation, 1 to 8; 1 if the file gives none."""
    parts = _split_at(contents, exif_mark)

    def read() -> tf.Tensor:
        tiff = tf.io.decode_raw(parts[1], "uint8", fixed_length=_EXIF_BYTES)
        little_endian = tf.equal(tiff[0], ord("I"))

        def short(offset: tf.Tensor) -> tf.Tensor:
            offset = tf.minimum(offset, _EXIF_BYTES - 2)
            first, second = (tf.cast(tf.gather(tiff, offset + i), "int32") for i in (0, 1))
            return tf.where(little_endian, first + 256 * second, 256 * first + second)

        # The offset has four bytes, but a JPEG segment is too short to need the upper two.
        directory = short(tf.where(little_endian, 4, 6))
        entries = directory + 2 + 12 * tf.range(short(directory))
        values = short(entries + 8)
        valid = tf.equal(short(entries), _ORIENTATION_TAG) & (values <= 8)
        return tf.maximum(tf.reduce_max(tf.where(valid, values, 1)), 1)

    return tf.cond(tf.size(parts) > 1, read, lambda: tf.constant(1))


def _upright(square: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def turn() -> tf.Tensor:
        turned = tf.cond(orientation >= 5, lambda: tf.transpose(square, (1, 0, 2)), lambda: square)
        upside_down = tf.gather([False, False, False, True, True, False, False, True, True], orientation)
        mirrored = tf.gather([False, False, True, True, False, False, True, True, False], orientation)
        turned = tf.cond(upside_down, lambda: turned[::-1], lambda: turned)
        return tf.cond(mirrored, lambda: turned[:, ::-1], lambda: turned)

    return tf.cond(orientation > 1, turn, lambda: square)
