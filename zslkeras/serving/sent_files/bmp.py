"""BMP files. TensorFlow reads their bytes as plain colours, whatever the header says that they are."""

import tensorflow as tf

from zslkeras.encoders.file_ops import is_among, on_white, only_if, part_of, unless_huge

_FILE_HEADER_BYTES = 14
_HEADER_SIZES = [40, 52, 56, 64, 108, 124]
_LEAST_WITH_ALPHA_MASK = 56
_PLAIN, _MASKED = 0, 3
_COLOUR_MASKS = [0xFF0000, 0xFF00, 0xFF]
_ALPHA_MASK = 0xFF000000 - 2**32


def decode_bmp(contents: tf.Tensor) -> tf.Tensor:
    """On a white background."""
    fields = tf.io.decode_raw(part_of(contents, 10, 60), "int32", fixed_length=60)
    pixels_at, header_size, _, _, planes_and_depth, compression, _, _, _, colours = tf.unstack(
        fields[:10], 10
    )
    depth, palette_at = planes_and_depth // 2**16, _FILE_HEADER_BYTES + header_size
    has_palette, is_masked = tf.equal(depth, 8), tf.equal(compression, _MASKED)
    palette_size = tf.where(has_palette, 4 * tf.where(tf.equal(colours, 0), 256, colours), 0)
    alpha_mask = tf.where(is_masked & (header_size >= _LEAST_WITH_ALPHA_MASK), fields[14], 0)

    has_usual_masks = tf.reduce_all(tf.equal(fields[11:14], _COLOUR_MASKS)) & is_among(
        alpha_mask, [0, _ALPHA_MASK]
    )
    is_plain = tf.equal(compression, _PLAIN) & is_among(depth, [8, 24, 32])
    is_readable = is_plain | (is_masked & tf.equal(depth, 32) & has_usual_masks)
    is_readable &= is_among(header_size, _HEADER_SIZES) & (pixels_at >= palette_at + palette_size)
    is_readable &= ~has_palette | ((colours >= 0) & (colours <= 256))
    contents = only_if(
        is_readable, contents, "A BMP must be uncompressed, with 8, 24 or 32 bits. Save it as PNG."
    )
    pixels = tf.io.decode_bmp(unless_huge(contents, fields[2:4]))

    def from_palette() -> tf.Tensor:
        palette = tf.io.decode_raw(part_of(contents, palette_at, palette_size), "uint8")
        return tf.gather(tf.reshape(palette, (-1, 4))[:, 2::-1], tf.cast(pixels[..., 0], "int32"))

    return tf.switch_case(
        tf.where(has_palette, 2, tf.where(tf.equal(alpha_mask, 0), 0, 1)),
        [lambda: pixels[..., :3], lambda: on_white(pixels), from_palette],
    )
