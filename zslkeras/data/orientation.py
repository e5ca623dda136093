"""Which way up a picture is stored. Pillow is the judge, and `serving/sent_files` follows it."""

import struct

import PIL.Image
from PIL import ExifTags
from PIL.Image import Transpose

EXIF_MARK = b"Exif\0\0"
UPRIGHT = 1
TURNS = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}


def orientation_of(picture: PIL.Image.Image) -> int:
    """1 to 8, from EXIF or else XMP. Broken metadata says nothing, and leaves the pixels readable."""
    try:
        stated = picture.getexif().get(ExifTags.Base.Orientation, UPRIGHT)
    except SyntaxError, ValueError, TypeError, IndexError, struct.error:
        return UPRIGHT
    return int(stated) if stated in TURNS else UPRIGHT


def upright(picture: PIL.Image.Image) -> PIL.Image.Image:
    """Not `ImageOps.exif_transpose`, which also rewrites the other tags, and fails on a mistyped one."""
    picture.load()  # A TIFF turns itself as it loads.
    orientation = orientation_of(picture)
    return picture if orientation == UPRIGHT else picture.transpose(TURNS[orientation])


def plain_exif(orientation: int) -> bytes:
    """A block that holds nothing else, without `EXIF_MARK`."""
    exif = PIL.Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes().removeprefix(EXIF_MARK)


def jpeg_opening(orientation: int) -> bytes:
    block = EXIF_MARK + plain_exif(orientation)
    return b"\xff\xd8\xff\xe1" + (len(block) + 2).to_bytes(2) + block


def plainly_oriented_jpeg(picture: PIL.Image.Image, contents: bytes) -> bytes:
    """The file with any turn said first, in the one form that the decoder looks for."""
    orientation = orientation_of(picture)
    return contents if orientation == UPRIGHT else jpeg_opening(orientation) + memoryview(contents)[2:]
