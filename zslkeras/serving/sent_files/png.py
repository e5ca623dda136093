"""A PNG's orientation, as `data/png_chunks.py` finds it."""

import re

import tensorflow as tf

from zslkeras.data.orientation import EXIF_MARK, UPRIGHT
from zslkeras.data.png_chunks import EXIF_KEYWORD, PROFILE_KEYWORD, SIGNATURE, XMP_KEYWORD
from zslkeras.encoders.file_ops import only_if, part_of, starts_with
from zslkeras.serving.sent_files.exif import UNREADABLE, exif_orientation, or_from_xmp, tiff_of

# How each chunk that matters begins, after its length.
_EXIF_TEXT, _PROFILE, _XMP = (
    rf"(?:tEXt|zTXt|iTXt){re.escape(word)}\x00" for word in (EXIF_KEYWORD, PROFILE_KEYWORD, XMP_KEYWORD)
)
_OPENINGS = (f"eXIf|{_EXIF_TEXT}", _PROFILE, _XMP)
_OPENING_BYTES = 32
_MOST_CHUNKS = 2**16
# TensorFlow unpacks without a limit, and zlib can pack a thousand to one.
_MOST_PACKED_BYTES = 2**17


def png_orientation(contents: tf.Tensor) -> tf.Tensor:
    def read() -> tf.Tensor:
        chunks = _last_chunks(contents)
        has_exif = tf.strings.length(chunks[0]) > 0
        text = _text(tf.where(has_exif, chunks[0], chunks[1]))
        tiff = tf.cond(has_exif, lambda: tiff_of(text), lambda: _from_hex(text))
        return or_from_xmp(exif_orientation(tiff), _text(chunks[2]))

    may_say = tf.strings.regex_full_match(contents, rf"\C*(?:{'|'.join(_OPENINGS)})\C*")
    return tf.cond(may_say, read, lambda: tf.constant(UPRIGHT))


def _last_chunks(contents: tf.Tensor) -> tf.Tensor:
    """For each of `_OPENINGS`, the kind and body of the last such chunk. Empty where there is none."""

    def step(_: tf.Tensor, at: tf.Tensor, starts: tf.Tensor, sizes: tf.Tensor) -> tuple[tf.Tensor, ...]:
        length = tf.io.decode_raw(part_of(contents, at, 4), "int32", False, fixed_length=4)[0]
        opening = part_of(contents, at + 4, _OPENING_BYTES)
        is_wanted = tf.stack([tf.strings.regex_full_match(opening, rf"(?:{each})\C*") for each in _OPENINGS])
        following = at + 12 + tf.clip_by_value(length, 0, tf.strings.length(contents))
        is_done = starts_with(opening, b"IEND") | (following + 8 > tf.strings.length(contents))
        return is_done, following, tf.where(is_wanted, at + 4, starts), tf.where(is_wanted, length + 4, sizes)

    nowhere = tf.zeros(len(_OPENINGS), "int32")
    start = (tf.constant(False), tf.constant(len(SIGNATURE)), nowhere, nowhere)
    is_done, _, starts, sizes = tf.while_loop(
        lambda is_done, *_: ~is_done, step, start, maximum_iterations=_MOST_CHUNKS
    )
    starts = only_if(is_done, starts, UNREADABLE)
    return tf.stack([part_of(contents, starts[i], sizes[i]) for i in range(len(_OPENINGS))])


def _text(chunk: tf.Tensor) -> tf.Tensor:
    """What a chunk holds, without its keyword, flags and language."""
    word = r"\C*?\x00"
    before_text = rf"^(?:eXIf|tEXt{word}|zTXt{word}\C|iTXt{word}\C\C{word}{word})"
    text = tf.strings.regex_replace(chunk, before_text, "", False)
    is_whole = tf.strings.length(text) < tf.maximum(tf.strings.length(chunk), 1)
    text = only_if(is_whole, text, UNREADABLE)

    def unpacked() -> tf.Tensor:
        header = tf.cast(tf.io.decode_raw(text, "uint16", False, fixed_length=2)[0], "int32")
        is_zlib = tf.equal(header % 31, 0) & tf.equal(header // 256 % 16, 8)
        is_small = tf.strings.length(text) <= _MOST_PACKED_BYTES
        return tf.io.decode_compressed(only_if(is_zlib & is_small, text, UNREADABLE), "ZLIB")

    is_plain = tf.strings.regex_full_match(chunk, r"(?:(?:eXIf|tEXt|iTXt[ -~]*\x00\x00)\C*)?")
    return tf.where(starts_with(chunk, b"eXIf"), EXIF_MARK, b"") + tf.cond(is_plain, lambda: text, unpacked)


def _from_hex(profile: tf.Tensor) -> tf.Tensor:
    """ImageMagick's form of EXIF: three lines of heading, and then the block in hexadecimal."""
    is_sound = tf.strings.regex_full_match(profile, r"((.*\n){3}(\s*[[:xdigit:]]{2})*\s*)?")
    digits = tf.strings.regex_replace(only_if(is_sound, profile, UNREADABLE), r"^(?:.*\n){3}|\s", "")
    digits = tf.strings.regex_replace(digits, f"^(?:{EXIF_MARK.hex()}){{1,2}}", "", False)
    codes = tf.cast(tf.reshape(tf.io.decode_raw(digits, "uint8"), (-1, 2)), "int32")
    values = tf.where(codes <= ord("9"), codes % 16, codes % 16 + 9)
    return tf.cast(16 * values[:, 0] + values[:, 1], "uint8")
