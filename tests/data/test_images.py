import io
import struct
import sys
import zlib

import numpy as np
import PIL.Image
import pytest

from tests import picture_files as made
from zslkeras.data.images import check_images, content_digest, find_images, read_encoded, read_upright
from zslkeras.data.new_classes import read_new_classes
from zslkeras.data.sources.folders import folder_rows
from zslkeras.data.task import ClassTable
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
    [("JPEG", "RGB"), ("JPEG", "CMYK"), ("JPEG", "L"), ("PNG", "RGBA"), ("PNG", "1")],
)
def test_what_tensorflow_reads_passes_untouched(image_format, mode):
    contents = encoded(halves().convert(mode), image_format)
    assert read_encoded(contents) is contents


@pytest.mark.parametrize(
    ("image_format", "mode"),
    [("WEBP", "RGB"), ("TIFF", "RGB"), ("TIFF", "CMYK"), ("BMP", "RGB"), ("AVIF", "RGB"), ("GIF", "RGB")],
)
def test_other_formats_become_png(image_format, mode):
    pixels = transcoded(encoded(halves().convert(mode), image_format))
    np.testing.assert_allclose([pixels[8, 4], pixels[8, 28]], [RED, BLUE], atol=10)


def test_a_png_gets_the_end_mark_that_it_lacks():
    assert read_encoded(encoded(halves(), "PNG")[:-12]) == encoded(halves(), "PNG")


@pytest.mark.parametrize(
    "metadata",
    [
        lambda: made.chunk(b"iCCP", b"profile\0\0" + zlib.compress(bytes(3 << 20))),
        lambda: made.text_chunk(b"zTXt", b"workflow", bytes(3 << 20)),
        lambda: made.text_chunk(b"zTXt", b"history", bytes(1 << 20)) * 70,
        lambda: made.chunk(b"zTXt", made.XMP_KEYWORD + b"\0\0not packed"),
        lambda: made.chunk(b"pHYs", b"short"),
        lambda: made.chunk(b"eXIf", b"no EXIF at all"),
        lambda: made.text_chunk(b"tEXt", made.PROFILE_KEYWORD, b"\nexif\n1\nno hexadecimal"),
    ],
    ids=["profile", "text", "many texts", "broken text", "broken size", "broken EXIF", "broken profile"],
)
def test_a_pngs_large_or_broken_metadata_is_passed_over(metadata):
    for place in ("before", "after"):
        file = made.png(halves(), **{place: metadata()})
        check_images([file])
        assert read_encoded(file) == encoded(halves(), "PNG")


def assert_stood_up(contents):
    """`halves` with orientation 6: a quarter turn clockwise brings the left side to the top."""
    pixels = np.asarray(read_upright(contents, 32))
    assert pixels.shape == (32, 16, 3)
    np.testing.assert_allclose([pixels[4, 8], pixels[28, 8]], [RED, BLUE], atol=10)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_orientation_is_applied(image_format):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    assert_stood_up(encoded(halves(), image_format, exif=exif))


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("kind", [made.SHORT, made.LONG, made.FRACTION])
def test_orientation_is_applied_beside_a_mistyped_tag(image_format, kind):
    assert_stood_up(encoded(halves(), image_format, exif=made.EXIF + made.tiff_block(6, kind)))


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_a_resolution_that_lies_outside_the_exif_does_not_cost_the_jpeg():
    block = made.tiff_block(6).replace(b"\x1a\x01\x02\x00", b"\x1a\x01\x05\x00")
    assert_stood_up(made.jpeg(halves(), made.exif_segments(block)))


def test_orientation_is_found_in_large_xmp():
    packet = b" " * (3 << 20) + made.xmp(6)
    assert_stood_up(made.png(halves(), made.text_chunk(b"iTXt", made.XMP_KEYWORD, packet, packed=True)))


def test_heic_is_read_upright_and_without_its_extra_is_refused_with_the_remedy(monkeypatch):
    heic = made.heic(np.asarray(halves()), 6)
    assert_stood_up(heic)
    with pytest.raises(InputError, match="damaged or cut short"):
        check_images([heic[: len(heic) // 2]])
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match="pip install pillow-heif"):
        read_encoded(heic)


@pytest.mark.parametrize("image_format", ["WEBP", "TIFF", "GIF"])
def test_transparency_shows_white(image_format):
    picture = PIL.Image.new("RGBA", (32, 16))
    picture.paste((*RED, 255), (0, 0, 16, 16))
    pixels = transcoded(encoded(picture, image_format))
    np.testing.assert_allclose([pixels[8, 4], pixels[8, 28]], [RED, WHITE], atol=10)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.uint16([0, 13107, 65535]), [0, 51, 255]),
        (np.uint16([15420, 22873]), [60, 89]),
        (np.uint16([257, 2570]), [1, 10]),
        (np.uint16([3840, 5696]), [60, 89]),
        (np.uint16([960, 1424]), [60, 89]),
        (np.uint16([240, 356]), [60, 89]),
        (np.uint16([60, 89]), [60, 89]),
        (np.uint16([0, 0]), [0, 0]),
        (np.int32([60, 89]), [60, 89]),
        (np.int32([15420, 22873]), [60, 89]),
        (np.int32([60 << 23, 89 << 23]), [60, 89]),
        (np.int32([-1024, 0, 3071]), [0, 64, 255]),
        (np.float32([0, 0.2, 1]), [0, 51, 255]),
        (np.float32([-0.02, 0.2, 1.05]), [0, 51, 255]),
        (np.float32([-1, -0.6, 1]), [0, 51, 255]),
        (np.float32([60, 89, np.nan, np.inf]), [60, 89, 0, 0]),
        (np.float32([-3, 88.7, 260]), [0, 89, 255]),
        (np.float32([960, 1424]), [60, 89]),
    ],
)
def test_deep_grey_is_scaled_from_the_depth_that_its_values_fill(values, expected):
    assert transcoded(made.saved(values[None], "TIFF"))[0, :, 0].tolist() == expected


def test_unsigned_32_bit_grey_is_not_taken_for_negative():
    signed = made.saved(np.uint32([[60 << 24, 200 << 24]]).view("int32"), "TIFF")
    sample_format = struct.pack("<HHI", 339, made.SHORT, 1)
    unsigned = signed.replace(sample_format + b"\2", sample_format + b"\1")
    assert transcoded(unsigned)[0, :, 0].tolist() == [60, 200]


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
    with pytest.warns(UserWarning, match=r"Skipped 1 file in .*: 1 \.txt \(notes\.txt\)\."):
        found = find_images([tmp_path, tmp_path / "notes.txt"])
    assert found == [tmp_path / name for name in ("b.JPG", "in/deep/é.webp", "notes.txt")]
    (tmp_path / "bare").mkdir()
    with pytest.raises(InputError, match="holds no images"):
        find_images([tmp_path / "bare"])


def test_what_a_folder_holds_beside_images_is_counted_and_named(tmp_path):
    for name in [
        "cat/a.jpg",
        "cat/a.CR2",
        "cat/b.cr2",
        "cat/c.cr2",
        "cat/Thumbs.db",
        "dog/d.jxl",
        "dog/IMG_1",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    expected = (
        f"Skipped 5 files in {tmp_path}: 3 .cr2 (cat/a.CR2, cat/b.cr2, and 1 more); "
        "1 with no suffix (dog/IMG_1); 1 .jxl (dog/d.jxl). To have a picture read, save it as .jpg or .png."
    )
    notes = []
    assert find_images([tmp_path], notes.append) == [tmp_path / "cat/a.jpg"]
    with pytest.warns(UserWarning) as warned:
        read_new_classes(ClassTable(("old",), np.ones((1, 1)), ("",)), None, "cat,dog", tmp_path, None, True)
    assert notes == folder_rows(tmp_path).notes[:1] == [str(warned[0].message)] == [expected]

    (tmp_path / "cat/a.jpg").unlink()
    for read in (folder_rows, lambda folder: find_images([folder])):
        with pytest.raises(InputError, match=r"Skipped 5 files .* 3 \.cr2"):
            read(tmp_path)
