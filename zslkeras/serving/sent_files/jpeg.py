"""A JPEG's orientation, as Pillow finds it."""

import tensorflow as tf

from zslkeras.data.orientation import EXIF_MARK, UPRIGHT
from zslkeras.encoders.file_ops import holds, only_if, part_of, starts_with
from zslkeras.serving.sent_files.exif import (
    UNREADABLE,
    UNSTATED,
    exif_orientation,
    or_from_xmp,
    tiff_of,
)

_APP1, _START_OF_SCAN = 0xFFE1, 0xFFDA
_RESTARTS = (0xFFD0, 0xFFD7)
_XMP_MARK = b"http://ns.adobe.com/xap/1.0/\0"
_MOST_SEGMENTS = 1024


def jpeg_orientation(contents: tf.Tensor) -> tf.Tensor:
    has_metadata = holds(contents, _APP1.to_bytes(2))
    return tf.cond(has_metadata, lambda: _from_segments(contents), lambda: tf.constant(UPRIGHT))


def _from_segments(contents: tf.Tensor) -> tf.Tensor:
    """Go from one to the next: a search would also find the tags of a thumbnail, or of an appended picture."""

    def step(
        _: tf.Tensor, at: tf.Tensor, orientation: tf.Tensor, exif: tf.Tensor, xmp: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        head = tf.io.decode_raw(part_of(contents, at, 4), "uint16", False, fixed_length=4)
        marker, length = tf.unstack(tf.cast(head, "int32"), 2)
        # Padding, stray bytes and restart markers have no length, and are passed a byte at a time.
        has_length = (
            (marker >= 0xFFC0) & (marker < 0xFFFF) & ((marker < _RESTARTS[0]) | (marker > _RESTARTS[1]))
        )
        body = part_of(contents, at + 4, tf.where(tf.equal(marker, _APP1), tf.maximum(length - 2, 0), 0))

        def with_block() -> tuple[tf.Tensor, tf.Tensor]:
            # Each further block continues the first.
            joined = exif + part_of(body, len(EXIF_MARK), -1)
            return exif_orientation(tiff_of(joined)), joined

        found, longer = tf.cond(starts_with(body, EXIF_MARK), with_block, lambda: (orientation, exif))
        is_done = (found > UNSTATED) | tf.equal(marker, _START_OF_SCAN)
        following = at + tf.where(has_length, 2 + length, 1)
        return is_done, following, found, longer, tf.where(starts_with(body, _XMP_MARK), body, xmp)

    start = tuple(map(tf.constant, (False, 2, UNSTATED, EXIF_MARK, b"")))
    is_done, _, orientation, _, xmp = tf.while_loop(
        lambda is_done, *_: ~is_done, step, start, maximum_iterations=_MOST_SEGMENTS
    )
    return or_from_xmp(only_if(is_done, orientation, UNREADABLE), xmp)
