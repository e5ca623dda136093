"""The graph that stands in for Pillow: a file gets Python's pixels, or INVALID_ARGUMENT."""

import io
import struct

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tensorflow as tf

from tests import picture_files as made
from zslkeras.data.framing import Framing
from zslkeras.serving.sent_files import decode_sent

SIDE = 16
RGBA = np.random.default_rng(0).integers(256, size=(SIDE, SIDE, 4), dtype="uint8")
RGB = RGBA[..., :3]
FEW_COLOURS = PIL.Image.fromarray(RGB).quantize(8)
BGR_MASKS = (0xFF0000, 0xFF00, 0xFF)


@pytest.fixture(scope="module")
def sent():
    """At the files' own size, so that no pixel is resampled. A refusal gives its message."""
    graph = tf.function(lambda file: decode_sent(file, SIDE, "bilinear"), autograph=False)

    def run(file):
        try:
            return graph(tf.constant(file)).numpy()
        except tf.errors.InvalidArgumentError as error:
            return error.message

    return run


def in_python(file):
    return Framing(SIDE, "bilinear").pixels(file)


def as_pillow_shows(file):
    picture = PIL.Image.open(io.BytesIO(file))
    shown = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    # Only this tag is handed on, as Pillow cannot write the mistyped one back.
    shown.getexif()[0x0112] = picture.getexif().get(0x0112)
    return np.asarray(PIL.ImageOps.exif_transpose(shown))[..., :3]


def assert_every_route_gives(expected, file, sent, tolerance=0):
    np.testing.assert_array_equal(sent(file), in_python(file))
    for pixels in (sent(file), as_pillow_shows(file)):
        np.testing.assert_allclose(pixels, expected, atol=tolerance)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("layout", made.JPEG_LAYOUTS)
def test_a_jpeg_is_turned_as_pillow_turns_it(sent, layout):
    for orientation in range(1, 9):
        file = made.jpeg(made.stored(RGB, orientation), made.JPEG_LAYOUTS[layout](orientation))
        assert_every_route_gives(RGB, file, sent, tolerance=16)


@pytest.mark.parametrize("layout", made.PNG_LAYOUTS)
def test_a_png_is_turned_as_pillow_turns_it(sent, layout):
    for orientation in range(1, 9):
        place = {("before", "after")[orientation % 2]: made.PNG_LAYOUTS[layout](orientation)}
        assert_every_route_gives(RGB, made.png(made.stored(RGB, orientation), **place), sent)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_what_pillow_does_not_take_for_an_orientation_turns_nothing(sent):
    sideways = made.exif_segments(made.tiff_block(6))
    for file in (
        made.jpeg(RGB) + made.jpeg(RGB, sideways),
        made.jpeg(RGB, made.segment(sideways, 0xED)),
        made.jpeg(RGB, made.segment(made.xmp(6))),
        made.jpeg(RGB, made.exif_segments(made.tiff_block(6, made.TEXT))),
        made.jpeg(RGB, made.exif_segments(made.tiff_block(9)) + made.xmp_segment(made.xmp(6))),
        made.jpeg(RGB, made.exif_segments(made.tiff_block(6)[:26])),
        made.png(RGB) + made.PNG_LAYOUTS["chunk"](6),
        made.png(RGB, made.chunk(b"prIv", made.PNG_LAYOUTS["chunk"](6))),
    ):
        assert_every_route_gives(RGB, file, sent, tolerance=16)


def in_larger_screen(gif):
    """A 10 x 12 frame at (4, 1)."""
    at = gif.index(b",\0\0\0\0\x0a\0\x0c\0")
    return (
        gif[:6] + struct.pack("<HH", SIDE, SIDE) + gif[10 : at + 1] + struct.pack("<HH", 4, 1) + gif[at + 5 :]
    )


def with_vast_second_frame(gif):
    return gif[:-1] + b",\0\0\0\0\xff\xff\xff\xff\0\2\2D\1\0;"


READABLE = {
    "gif": made.saved(RGB, "GIF"),
    "clear gif": made.saved(FEW_COLOURS, "GIF", transparency=3, comment=b"long " * 99, loop=0),
    "gif with its own palette": made.saved(FEW_COLOURS, "GIF", transparency=0, include_color_table=True),
    "animation": made.saved(FEW_COLOURS, "GIF", save_all=True, append_images=[FEW_COLOURS.rotate(90)]),
    "small frame": in_larger_screen(made.saved(FEW_COLOURS.resize((10, 12)), "GIF")),
    "small clear frame": in_larger_screen(made.saved(FEW_COLOURS.resize((10, 12)), "GIF", transparency=1)),
    "vast second frame": with_vast_second_frame(made.saved(RGB, "GIF")),
    "bmp": made.saved(RGB, "BMP"),
    "bmp with a palette": made.saved(FEW_COLOURS, "BMP"),
    "bmp with a spare byte": made.saved(RGBA, "BMP"),
    "bmp with masks": made.bmp(RGBA, (*BGR_MASKS, 0)),
    "clear bmp": made.bmp(RGBA, (*BGR_MASKS, 0xFF000000)),
    "clear png": made.png(RGBA),
    "shallow clear png": made.png(FEW_COLOURS, transparency=bytes(range(0, 256, 32)), bits=4),
    "shallow png that mentions tRNS": made.png(FEW_COLOURS, made.text_chunk(b"tEXt", b"a", b"tRNS"), bits=4),
    "png with a clear colour": made.png(RGB, transparency=tuple(RGB[0, 0].tolist())),
}


@pytest.mark.parametrize("name", READABLE)
def test_frames_palettes_and_transparency_are_as_pillow_shows_them(sent, name):
    assert_every_route_gives(as_pillow_shows(READABLE[name]), READABLE[name], sent)


@pytest.mark.parametrize(
    ("file", "complaint"),
    [
        (made.saved(RGB, "WEBP", exif=made.tiff_block(3)), "JPEG, PNG, GIF or BMP"),
        (made.saved(RGBA, "WEBP"), "JPEG, PNG, GIF or BMP"),
        (made.saved(RGB, "TIFF"), "JPEG, PNG, GIF or BMP"),
        (made.saved(FEW_COLOURS.convert("1"), "BMP"), "8, 24 or 32 bits"),
        (made.bmp(RGBA, (0xFF, 0xFF00, 0xFF0000, 0xFF000000)), "8, 24 or 32 bits"),
        (made.jpeg(RGB, made.exif_segments(made.tiff_block(6, made.FRACTION))), "Save it upright"),
        (made.jpeg(RGB, made.segment(b"") * 2000), "Save it upright"),
        (made.png(RGB, made.chunk(b"zTXt", made.XMP_KEYWORD + b"\0\0not packed")), "Save it upright"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_only_python_can_read_is_refused_with_the_cause(sent, file, complaint):
    assert complaint in sent(file)
    assert in_python(file).shape == (SIDE, SIDE, 3)


@pytest.mark.parametrize(
    ("kind", "mark", "offset", "layout"),
    [
        ("JPEG", b"\xff\xc0", 5, ">HH"),
        ("PNG", b"IHDR", 4, ">II"),
        ("GIF", b"GIF", 6, "<HH"),
        ("GIF", b",\0\0\0\0", 5, "<HH"),
        ("BMP", b"BM", 18, "<II"),
    ],
)
def test_a_file_that_declares_too_many_pixels_is_refused_before_it_is_decoded(
    sent, kind, mark, offset, layout
):
    file = bytearray(made.saved(RGB, kind))
    struct.pack_into(layout, file, file.index(mark) + offset, 12_000, 12_000)
    assert "120,000,000 pixels at most" in sent(bytes(file))


def test_a_file_cut_short_is_refused_and_never_quoted(sent):
    """Under batching, other callers get the message too."""
    for file in (
        made.jpeg(RGB, made.segment(b"private") + made.JPEG_LAYOUTS["xmp"](6)),
        made.png(RGB, made.text_chunk(b"tEXt", b"a", b"private") + made.PNG_LAYOUTS["xmp"](6)),
        made.saved(FEW_COLOURS, "GIF", comment=b"private"),
        made.saved(FEW_COLOURS, "BMP").replace(b"\xc4\x0e\0\0\xc4\x0e\0", b"private"),
    ):
        for end in [*range(0, 100, 7), len(file) - 30]:
            message = sent(file[:end])
            assert isinstance(message, str)
            assert "private" not in message
