"""Graph ops that the readers of image formats share."""

import tensorflow as tf

from zslkeras.data.limits import MAX_PIXELS


def starts_with(contents: tf.Tensor, magic: bytes) -> tf.Tensor:
    return tf.equal(tf.strings.substr(contents, 0, len(magic)), magic)


def part_of(contents: tf.Tensor, at: tf.Tensor | int, size: tf.Tensor | int) -> tf.Tensor:
    """Empty past the end, where `substr` would fail and quote the whole file, to its batch-mates' callers too."""
    return tf.strings.substr(contents, tf.minimum(tf.maximum(at, 0), tf.strings.length(contents)), size)


def holds(contents: tf.Tensor, mark: bytes) -> tf.Tensor:
    return tf.size(tf.raw_ops.StringSplitV2(input=[contents], sep=mark, maxsplit=1).values) > 1


def is_among(value: tf.Tensor, choices: list[int] | list[bytes]) -> tf.Tensor:
    return tf.reduce_any(tf.equal(value, choices))


def only_if(condition: tf.Tensor, value: tf.Tensor, complaint: str) -> tf.Tensor:
    """`value`, once `condition` is known to hold. Otherwise the run fails with INVALID_ARGUMENT."""
    # `tf.Assert` would wrap the op in a conditional, which takes long to trace.
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[complaint])]):
        return tf.identity(value)


def unless_huge(value: tf.Tensor, sides: tf.Tensor) -> tf.Tensor:
    """`value`, once the `sides` that it declares have been checked."""
    fits = tf.abs(tf.reduce_prod(tf.cast(sides, "float64"))) <= MAX_PIXELS
    return only_if(fits, value, f"An image may have {MAX_PIXELS:,} pixels at most.")


def on_white(pixels: tf.Tensor) -> tf.Tensor:
    """RGBA to RGB."""
    colour, alpha = pixels[..., :3], pixels[..., 3:]

    def blend() -> tf.Tensor:
        ink = tf.cast(255 - colour, "float32") * (tf.cast(alpha, "float32") / 255)
        return tf.cast(255.5 - ink, "uint8")

    return tf.cond(tf.reduce_min(alpha) < 255, blend, lambda: colour)
