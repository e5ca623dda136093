"""GIF files. TensorFlow unpacks every frame, however large, and shows transparency as black.

So it is given a file that is made anew from the first frame.
"""

import tensorflow as tf

from zslkeras.encoders.file_ops import is_among, only_if, part_of, unless_huge

_EXTENSION, _FRAME, _GRAPHIC_CONTROL = 0x21, 0x2C, 0xF9
_HEADER_BYTES, _DESCRIPTOR_BYTES = 13, 10
_OPAQUE = -1
_MOST_STEPS = 2**14
_RUN = 1024
# One black pixel. TensorFlow stops at a damaged frame without an error, and then does not come to this one.
_LAST_FRAME = b",\0\0\0\0\1\0\1\0\x80" + bytes(6) + b"\2\2D\1\0;"
_DAMAGED = "This GIF is damaged or cut short."


def decode_gif(contents: tf.Tensor) -> tf.Tensor:
    """The first frame, on a white background."""
    data = tf.io.decode_raw(contents, "uint8")

    def part(at: tf.Tensor | int, size: tf.Tensor | int) -> tf.Tensor:
        return part_of(contents, at, size)

    def sides(at: tf.Tensor | int) -> tf.Tensor:
        return tf.cast(tf.io.decode_raw(part(at, 4), "uint16", fixed_length=4), "int32")[::-1]

    contents = only_if(is_among(part(0, 6), [b"GIF87a", b"GIF89a"]), contents, _DAMAGED)
    shared_size = _palette_bytes(_byte(data, 10))
    frame, clear = _first_frame(data, _HEADER_BYTES + shared_size)
    corner, size = sides(frame + 1), sides(frame + 5)
    screen = tf.maximum(sides(6), corner + size)
    contents = unless_huge(contents, screen)

    own_size = _palette_bytes(_byte(data, frame + 9))
    codes = frame + _DESCRIPTOR_BYTES + own_size
    shared = _whitened(part(_HEADER_BYTES, shared_size), clear)
    own = _whitened(part(codes - own_size, own_size), clear)
    header = [b"GIF89a", part(frame + 5, 4), part(10, 3), shared]
    descriptor = [b",\0\0\0\0", part(frame + 5, 5), own]
    blocks = part(codes, _after_blocks(data, codes + 1) - codes)
    frames = tf.io.decode_gif(tf.strings.join([*header, *descriptor, blocks, _LAST_FRAME]))
    pixels = only_if(tf.equal(tf.shape(frames)[0], 2), frames, _DAMAGED)[0]

    # Around a frame that is smaller than its screen, Pillow shows the clear colour, or else the first.
    first = tf.io.decode_raw(own + shared, "uint8", fixed_length=3)
    around = tf.where(tf.equal(clear, _OPAQUE), first, 255)
    margins = tf.pad(tf.stack([corner, screen - corner - size], axis=1), [[0, 1], [0, 0]])
    return tf.pad(pixels - around, margins) + around


def _byte(data: tf.Tensor, at: tf.Tensor | int) -> tf.Tensor:
    return tf.cast(data[at], "int32")


def _palette_bytes(flags: tf.Tensor) -> tf.Tensor:
    return flags // 128 * 6 * 2 ** (flags % 8)


def _whitened(palette: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    size = tf.strings.length(palette)
    start = tf.where(tf.equal(index, _OPAQUE), size, 3 * index)
    after = part_of(palette, start + 3, -1)
    return part_of(part_of(palette, 0, start) + b"\xff\xff\xff" + after, 0, size)


def _first_frame(data: tf.Tensor, start: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where it lies, past the extensions, and the index of its transparent colour."""

    def step(at: tf.Tensor, is_inside: tf.Tensor, clear: tf.Tensor) -> tuple[tf.Tensor, ...]:
        first, label, _, flags, _, _, index = tf.unstack(tf.cast(data[at : at + 7], "int32"), 7)
        says_clear = ~is_inside & tf.equal(label, _GRAPHIC_CONTROL) & tf.equal(flags % 2, 1)
        return at + tf.where(is_inside, 1 + first, 2), first > 0, tf.where(says_clear, index, clear)

    frame, is_inside, clear = tf.while_loop(
        lambda at, is_inside, _: is_inside | tf.equal(data[at], _EXTENSION),
        step,
        (start, tf.constant(False), tf.constant(_OPAQUE)),
        maximum_iterations=_MOST_STEPS,
    )
    return only_if(~is_inside & tf.equal(data[frame], _FRAME), frame, _DAMAGED), clear


def _after_blocks(data: tf.Tensor, start: tf.Tensor) -> tf.Tensor:
    """Each block begins with its length, and an empty one ends them. A run of equal ones is passed at once."""

    def step(at: tf.Tensor) -> tuple[tf.Tensor]:
        stride = _byte(data, at) + 1
        lengths = data[at : at + _RUN * stride : stride]
        count = tf.size(lengths)
        return (at + stride * tf.reduce_min(tf.where(tf.equal(lengths, lengths[0]), count, tf.range(count))),)

    (end,) = tf.nest.flatten(
        tf.while_loop(lambda at: _byte(data, at) > 0, step, (start,), maximum_iterations=_MOST_STEPS)
    )
    return only_if(tf.equal(data[end], 0), end + 1, _DAMAGED)
