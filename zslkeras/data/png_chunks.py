"""A PNG without its metadata, which Pillow refuses when it is large or broken."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

import PIL.Image

from zslkeras.data.orientation import EXIF_MARK, UPRIGHT, orientation_of, plain_exif

SIGNATURE = b"\x89PNG\r\n\x1a\n"
AFTER_HEADER = 33
EXIF_KEYWORD, PROFILE_KEYWORD, XMP_KEYWORD = "exif", "Raw profile type exif", "XML:com.adobe.xmp"
"""The texts that can hold an orientation. The first of them that a file has decides."""

_MOST_TEXT_BYTES = 2**27


def bare_png(contents: bytes) -> bytes:
    """Only the pixels, their transparency and, `AFTER_HEADER`, any `orientation_chunk`."""
    kept: list[bytes | memoryview] = [SIGNATURE]
    described = PIL.Image.Image()
    for kind, chunk in _chunks(contents):
        if kind[:1].isupper() or kind == b"tRNS":
            kept.append(chunk)
        elif kind == b"eXIf":
            described.info[EXIF_KEYWORD] = EXIF_MARK + chunk[8:-4]
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            described.info.update(_orienting_text(kind, bytes(chunk[8:-4])).items())
    if (orientation := orientation_of(described)) != UPRIGHT:
        kept.insert(2, orientation_chunk(orientation))
    bare = b"".join([*kept, _chunk(b"IEND", b"")])
    return contents if bare == contents else bare


def orientation_chunk(orientation: int) -> bytes:
    return _chunk(b"eXIf", plain_exif(orientation))


def _chunks(contents: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's kind and the whole of it, up to the end mark or whatever stands in its place."""
    start = len(SIGNATURE)
    while (kind := contents[start + 4 : start + 8]).isalpha() and len(kind) == 4 and kind != b"IEND":
        end = start + 12 + int.from_bytes(contents[start : start + 4])
        yield kind, memoryview(contents)[start:end]
        start = end


def _chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def _orienting_text(kind: bytes, body: bytes) -> dict[str, str | bytes]:
    """As an entry of Pillow's `info`. Empty for any other text, and for a broken one."""
    name, _, text = body.partition(b"\0")
    keyword = name.decode("latin-1")
    if keyword in (EXIF_KEYWORD, PROFILE_KEYWORD, XMP_KEYWORD):
        with suppress(zlib.error, IndexError):
            is_compressed = kind == b"zTXt" or (kind == b"iTXt" and text[0] != 0)
            if kind != b"tEXt":
                text = text[1:] if kind == b"zTXt" else text[2:].split(b"\0", 2)[2]
            if is_compressed:
                text = zlib.decompressobj().decompress(text, _MOST_TEXT_BYTES)
            return {keyword: text if keyword == EXIF_KEYWORD else text.decode("latin-1")}
    return {}
