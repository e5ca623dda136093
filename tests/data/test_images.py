import io
import struct
import zlib

import numpy as np
import PIL.Image
import pytest

from zslkeras.data.images import check_images, content_digest, find_images, read_encoded
from zslkeras.support.errors import InputError

RED, BLUE, WHITE = (200, 0, 0), (0, 0, 200), (255, 255, 255)


def encoded(picture, image_format, **options):
    buffer = io.BytesIO()
    picture.save(buffer, image_format, **options)
    return buffer.getvalue()


def halves():
    """32 wide and 16 high: red on the left, blue on the right."""
    picture = PIL.Image.new("RGB", (32, 16), BLUE)
    picture.paste(RED, (0, 0, 16, 16))
    return picture


def transcoded(contents):
    picture = PIL.Image.open(io.BytesIO(read_encoded(contents)))
    assert (picture.format, picture.mode, dict(picture.getexif())) == ("PNG", "RGB", {})
    return np.asarray(picture)


@pytest.mark.parametrize(
    ("image_format", "mode"),
    [("JPEG", "RGB"), ("JPEG", "CMYK"), ("JPEG", "L"), ("PNG", "RGBA"), ("GIF", "P")],
)
def test_what_tensorflow_reads_passes_untouched(image_format, mode):
    contents = encoded(halves().convert(mode), image_format)
    assert read_encoded(contents) is contents


@pytest.mark.parametrize(
    ("image_format", "mode"),
    [("WEBP", "RGB"), ("TIFF", "RGB"), ("TIFF", "CMYK"), ("BMP", "RGB"), ("AVIF", "RGB")],
)
def test_other_formats_become_png(image_format, mode):
    pixels = transcoded(encoded(halves().convert(mode), image_format))
    np.testing.assert_allclose([pixels[8, 4], pixels[8, 28]], [RED, BLUE], atol=10)


def test_pngs_that_tensorflow_gets_wrong_are_rewritten():
    assert transcoded(encoded(PIL.Image.new("1", (4, 4)), "PNG")).max() == 0
    assert read_encoded(encoded(halves(), "PNG")[:-12]).endswith(b"IEND\xaeB`\x82")


@pytest.mark.parametrize("image_format", ["PNG", "WEBP", "TIFF", "AVIF"])
def test_orientation_is_applied(image_format):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # Turn a quarter clockwise, so the left side comes to the top.
    pixels = transcoded(encoded(halves(), image_format, exif=exif))
    assert pixels.shape == (32, 16, 3)
    np.testing.assert_allclose([pixels[4, 8], pixels[28, 8]], [RED, BLUE], atol=10)


@pytest.mark.parametrize("image_format", ["WEBP", "TIFF", "GIF"])
def test_transparency_shows_white(image_format):
    picture = PIL.Image.new("RGBA", (32, 16))
    picture.paste((*RED, 255), (0, 0, 16, 16))
    pixels = transcoded(encoded(picture, image_format))
    np.testing.assert_allclose([pixels[8, 4], pixels[8, 28]], [RED, WHITE], atol=10)


@pytest.mark.parametrize("values", [np.uint16([[0, 13107, 65535]]), np.float32([[0, 0.2, 1]])])
def test_deep_grey_is_scaled_not_clipped(values):
    assert transcoded(encoded(PIL.Image.fromarray(values), "TIFF"))[0, :, 0].tolist() == [0, 51, 255]


def png_claiming(side):
    contents = bytearray(encoded(halves(), "PNG"))
    contents[16:24] = struct.pack(">II", side, side)
    contents[29:33] = struct.pack(">I", zlib.crc32(contents[12:29]))
    return bytes(contents)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_image_that_pillow_finds_large_is_accepted():
    assert read_encoded(png_claiming(10_900)) == png_claiming(10_900)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 40_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    (tmp_path / "vast.png").write_bytes(png_claiming(side))
    with pytest.raises(InputError, match=r"vast\.png.*120 megapixels"):
        read_encoded(tmp_path / "vast.png")


def test_unreadable_images_are_named_together(tmp_path):
    noise = PIL.Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    files = {
        "good.jpg": encoded(noise, "JPEG"),
        "cut.jpg": encoded(noise, "JPEG")[:-300],
        "cut.png": encoded(noise, "PNG")[:-3000],
        "page.jpg": b"<html>",
        "empty.jpg": b"",
    }
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    check_images([tmp_path / "good.jpg", files["good.jpg"]])
    with pytest.raises(InputError, match="5 images") as caught:
        check_images(tmp_path / name for name in [*files, "gone.jpg"])
    assert [name for name in [*files, "gone.jpg"] if name not in str(caught.value)] == ["good.jpg"]


def test_the_digest_is_of_the_contents(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"abc")
    assert content_digest(tmp_path / "a.jpg") == content_digest(b"abc")
    assert content_digest(b"abc").hex() == "ba7816bf8f01cfea414140de5dae2223"
    with pytest.raises(InputError, match=r"b\.jpg"):
        content_digest(tmp_path / "b.jpg")


def test_folders_are_searched_at_any_depth(tmp_path):
    for name in [
        "b.JPG",
        "in/deep/é.webp",
        ".DS_Store",
        "Thumbs.db",
        "._b.JPG",
        "__MACOSX/c.jpg",
        "notes.txt",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "in/loop").symlink_to(tmp_path)
    found = find_images([tmp_path, tmp_path / "notes.txt"])
    assert found == [tmp_path / name for name in ("b.JPG", "in/deep/é.webp", "notes.txt")]
    (tmp_path / "bare").mkdir()
    with pytest.raises(InputError, match="holds no images"):
        find_images([tmp_path / "bare"])
