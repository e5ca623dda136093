"""The orientation, 1 to 8, that Pillow finds in EXIF and XMP."""

import tensorflow as tf
from PIL import ExifTags, TiffTags

from zslkeras.data.orientation import UPRIGHT
from zslkeras.encoders.file_ops import is_among, only_if

UNSTATED = 0
UNREADABLE = "This image states its orientation in a way that a server cannot read. Save it upright."

_BROKEN = -1
# Writers that swap the second pair of bytes are forgiven.
_TIFF_MARKS = [list(mark) for mark in (b"II*\0", b"MM\0*", b"II\0*", b"MM*\0")]
_ENTRY_BYTES = 12
_SHORTS = [TiffTags.SHORT, TiffTags.SIGNED_SHORT]
_LONGS = [TiffTags.LONG, TiffTags.SIGNED_LONG]
_TEXTS = [TiffTags.BYTE, TiffTags.ASCII, TiffTags.UNDEFINED]


def tiff_of(exif: tf.Tensor) -> tf.Tensor:
    """The bytes of an EXIF block that follow its mark, which some writers repeat."""
    return tf.io.decode_raw(tf.strings.regex_replace(exif, r"^(?:Exif\x00\x00){1,2}", "", False), "uint8")


def exif_orientation(tiff: tf.Tensor) -> tf.Tensor:
    """Or `UNSTATED`, or less if `tiff` is not EXIF at all."""
    size = tf.size(tiff, tf.int64)
    tiff = tf.pad(tiff, [[0, 4]])
    # Where the more significant half of a number lies.
    high = tf.cast(tf.equal(tiff[0], ord("I")), "int64")
    halves = tf.stack([high, 1 - high])

    def shorts(at: tf.Tensor) -> tf.Tensor:
        pairs = tf.gather(tiff, tf.minimum(at[..., None] + halves, size))
        return tf.reduce_sum(tf.cast(pairs, "int64") * [256, 1], axis=-1)

    def long(at: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(shorts(at + 2 * halves) * [65536, 1])

    directory = long(tf.constant(4, "int64"))
    entries = directory + 2 + _ENTRY_BYTES * tf.range(shorts(directory))
    is_tiff = (size >= 8) & tf.reduce_any(tf.reduce_all(tf.equal(tiff[:4], _TIFF_MARKS), axis=1))
    # Pillow takes nothing from a directory that is cut short, and the first of repeated tags.
    is_whole = directory + 2 + _ENTRY_BYTES * tf.size(entries, tf.int64) <= size
    entry = tf.reduce_min(tf.where(tf.equal(shorts(entries), ExifTags.Base.Orientation.value), entries, size))

    def stated() -> tf.Tensor:
        kind, count = shorts(entry + 2), long(entry + 4)
        is_short, is_long, is_text = (is_among(kind, kinds) for kinds in (_SHORTS, _LONGS, _TEXTS))
        is_inline = (count > 0) & (
            (is_short & (count <= 2)) | (is_long & (count <= 1)) | (is_text & (count <= 4))
        )
        value = only_if(is_inline, tf.where(is_short, shorts(entry + 8), long(entry + 8)), UNREADABLE)
        return tf.cast(tf.where(~is_text & (value > 0) & (value <= 8), value, UPRIGHT), "int32")

    is_stated = is_tiff & is_whole & (entry < size)
    return tf.cond(is_stated, stated, lambda: tf.where(is_tiff | tf.equal(size, 0), UNSTATED, _BROKEN))


def or_from_xmp(orientation: tf.Tensor, xmp: tf.Tensor) -> tf.Tensor:
    """What `exif_orientation` gave, unless that is `UNSTATED`. No value outside 2 to 8 turns a picture."""
    rest = tf.strings.regex_replace(xmp, r'^\C*?tiff:Orientation(?:="|>)[0-9]', "", False)
    end = tf.strings.length(xmp) - tf.strings.length(rest)
    digit = tf.strings.substr(xmp, tf.maximum(end - 1, 0), tf.minimum(end, 1))
    from_xmp = tf.cast(tf.io.decode_raw(digit, "uint8", fixed_length=1)[0], "int32") - ord("0")
    return tf.where(tf.equal(orientation, UNSTATED), from_xmp, orientation)
