import io

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tensorflow as tf

from tests import picture_files as made
from zslkeras.data.images import read_encoded
from zslkeras.encoders.decoding import decode


def picture(width=96, height=64):
    """Smooth, and unlike itself under every turn and mirror."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    return PIL.Image.fromarray(np.uint8(255 * np.stack([x, y, x * y], axis=-1)))


def encoded(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def distance_from_pillow(contents):
    upright = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(contents))).convert("RGB")
    expected = np.float32(upright.resize((32, 32), PIL.Image.Resampling.BICUBIC))
    return np.abs(decode(read_encoded(contents), 32, "bicubic").numpy() - expected).mean()


@pytest.mark.parametrize("endian", ["<", ">"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_matches_pillow(orientation, endian):
    exif = PIL.Image.Exif()
    exif.endian = endian
    exif[0x010F], exif[0x0112] = "maker", orientation
    assert distance_from_pillow(encoded(picture(), exif=exif)) < 1.5


@pytest.mark.parametrize(
    "exif", [b"Exif\0\0", b"Exif\0\0II*\0\xff\xff\0\0", b"Exif\0\0MM\0*\0\0\0\x08\xff\xff"]
)
@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_broken_exif_leaves_the_picture_as_it_is(exif):
    broken, plain = encoded(picture(), exif=exif), encoded(picture())
    np.testing.assert_array_equal(
        *(decode(read_encoded(contents), 32, "bicubic") for contents in (broken, plain))
    )


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        ("L", "PNG"),
        ("P", "PNG"),
        ("P", "GIF"),
        ("RGB", "BMP"),
        ("P", "BMP"),
        ("L", "BMP"),
    ],
)
def test_colour_modes_match_pillow(mode, kind):
    assert distance_from_pillow(encoded(picture().convert(mode), kind)) < 1.5


def test_a_large_jpeg_decoded_at_reduced_scale_matches_pillow():
    assert distance_from_pillow(encoded(picture(1203, 901))) < 1.5


def test_transparency_lies_on_white():
    half_clear_red = PIL.Image.new("RGBA", (8, 8), (200, 0, 0, 128))
    assert decode(tf.constant(encoded(half_clear_red, "PNG")), 4, "bilinear").numpy()[0, 0].tolist() == [
        227,
        127,
        127,
    ]


def test_the_centre_crop_takes_a_square_from_the_middle():
    source = picture(120, 80)
    cropped = decode(tf.constant(encoded(source, "PNG")), 40, "bilinear", crop=0.5)
    np.testing.assert_array_equal(cropped, np.asarray(source)[20:60, 40:80])


@pytest.mark.parametrize("factor", [1, 4, 16, 64, 256, 257])
def test_a_deep_grey_png_is_as_bright_whatever_depth_it_fills(factor):
    grey = np.uint16([[60, 67], [82, 89]])
    np.testing.assert_array_equal(decode(made.png(grey * factor), 2, "bilinear")[..., 0], grey)


def test_a_shallow_png_that_only_seems_to_be_transparent_keeps_its_colours():
    few = picture(32, 32).quantize(4)
    file = made.png(few, after=made.chunk(b"tRNS", b"\0"), bits=2)  # Out of place, and so void.
    np.testing.assert_array_equal(decode(file, 32, "bilinear"), few.convert("RGB"))
