"""Image files in the many forms that cameras and programs write, built byte by byte where Pillow will not."""

import io
import struct
import zlib

import numpy as np
import PIL.Image
import pillow_heif

SHORT, LONG, TEXT, FRACTION = 3, 4, 2, 5
EXIF = b"Exif\0\0"
XMP_KEYWORD, PROFILE_KEYWORD = b"XML:com.adobe.xmp", b"Raw profile type exif"

# From the EXIF standard: the sides of the upright picture that the stored first row and first column lie on.
_FIRST_ROW_AND_COLUMN = [
    "top left", "top right", "bottom right", "bottom left", "left top", "right top", "right bottom", "left bottom"
]  # fmt: skip


def stored(upright, orientation):
    """The pixels that a file of this orientation holds."""
    sides = _FIRST_ROW_AND_COLUMN[orientation - 1].split()
    pixels = upright[:: -1 if "bottom" in sides else 1, :: -1 if "right" in sides else 1]
    return np.ascontiguousarray(pixels.swapaxes(0, 1) if sides[0] in ("left", "right") else pixels)


def saved(pixels, kind, **options):
    buffer = io.BytesIO()
    (PIL.Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def tiff_block(orientation, kind=SHORT, order="<", gap=0):
    """EXIF whose resolution is mistyped as text. `gap` bytes lie before its directory."""
    end = struct.pack(order + "I", 8 + gap + 30)
    value = {SHORT: struct.pack(order + "H", orientation), LONG: struct.pack(order + "I", orientation)}
    value |= {TEXT: b"%d" % orientation, FRACTION: end}
    entries = [(0x0112, kind, 2 if kind == TEXT else 1, value[kind]), (0x011A, TEXT, 3, b"72")]
    directory = b"".join(struct.pack(order + "HHI4s", *entry) for entry in entries)
    head = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + gap) + bytes(gap)
    return head + struct.pack(order + "H", 2) + directory + struct.pack(order + "III", 0, orientation, 1)


def xmp(orientation, as_element=False):
    element, attribute = b"><tiff:Orientation>%d</tiff:Orientation>", b' tiff:Orientation="%d">'
    return b"<rdf:Description" + (element if as_element else attribute) % orientation + b"</rdf:Description>"


def segment(body, marker=0xE1):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def xmp_segment(packet):
    return segment(b"http://ns.adobe.com/xap/1.0/\0" + packet)


def exif_segments(block, size=65_000):
    return b"".join(segment(EXIF + block[start : start + size]) for start in range(0, len(block), size))


def jpeg(pixels, segments=b""):
    plain = saved(pixels, "JPEG", quality=98, subsampling=0)
    return plain[:2] + segments + plain[2:]


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def text_chunk(kind, keyword, text, packed=False):
    flags = {b"tEXt": b"", b"zTXt": b"\0", b"iTXt": bytes([packed, 0]) + b"en\0\0"}[kind]
    return chunk(kind, keyword + b"\0" + flags + (zlib.compress(text) if packed or kind == b"zTXt" else text))


def profile(block):
    return b"\nexif\n%8d\n%s\n" % (len(block), block.hex("\n", -36).encode())


def png(pixels, before=b"", after=b"", **options):
    """With these chunks before and after the pixels."""
    plain = saved(pixels, "PNG", **options)
    return plain[:33] + before + plain[33:-12] + after + plain[-12:]


def other(orientation):
    return orientation % 8 + 1


# Each gives the metadata that says an orientation, some of them beside a claim that must lose.
JPEG_LAYOUTS = {
    "short": lambda o: exif_segments(tiff_block(o)),
    "big-endian long": lambda o: exif_segments(tiff_block(o, LONG, ">")),
    "little-endian long": lambda o: exif_segments(tiff_block(o, LONG)),
    "doubled mark": lambda o: segment(EXIF + EXIF + tiff_block(o, order=">")),
    "empty block first": lambda o: segment(EXIF) + exif_segments(tiff_block(o)),
    "two blocks": lambda o: exif_segments(tiff_block(o)) + exif_segments(tiff_block(other(o))),
    "split block": lambda o: exif_segments(tiff_block(o), size=7),
    "large block": lambda o: exif_segments(tiff_block(o, gap=150_000)),
    "after padding": lambda o: segment(b"note", 0xFE) + b"\0\1\xff\xff" + exif_segments(tiff_block(o)),
    "after a thumbnail's": lambda o: (
        segment(exif_segments(tiff_block(other(o))), 0xED) + exif_segments(tiff_block(o))
    ),
    "xmp": lambda o: xmp_segment(xmp(o)),
    "last xmp": lambda o: xmp_segment(xmp(other(o))) + xmp_segment(xmp(o, as_element=True)),
    "exif over xmp": lambda o: xmp_segment(xmp(other(o))) + exif_segments(tiff_block(o)),
    "xmp beside silent exif": lambda o: segment(EXIF + b"II*\0\x08\0\0\0" + bytes(6)) + xmp_segment(xmp(o)),
}
PNG_LAYOUTS = {
    "chunk": lambda o: chunk(b"eXIf", tiff_block(o)),
    "marked long": lambda o: chunk(b"eXIf", EXIF + tiff_block(o, LONG, ">")),
    "last chunk": lambda o: chunk(b"eXIf", tiff_block(other(o))) + chunk(b"eXIf", tiff_block(o)),
    "after a mention": lambda o: text_chunk(b"tEXt", b"note", b"eXIf tRNS") + chunk(b"eXIf", tiff_block(o)),
    "text": lambda o: text_chunk(b"tEXt", b"exif", EXIF + tiff_block(o)),
    "profile": lambda o: text_chunk(b"tEXt", PROFILE_KEYWORD, profile(tiff_block(o))),
    "packed profile": lambda o: text_chunk(b"zTXt", PROFILE_KEYWORD, profile(EXIF + tiff_block(o))),
    "xmp": lambda o: text_chunk(b"iTXt", XMP_KEYWORD, xmp(o)),
    "packed xmp": lambda o: text_chunk(b"iTXt", XMP_KEYWORD, xmp(o, as_element=True), packed=True),
    "exif over xmp": lambda o: (
        chunk(b"eXIf", tiff_block(o)) + text_chunk(b"iTXt", XMP_KEYWORD, xmp(other(o)))
    ),
}


def bmp(pixels, masks):
    """32 bits a pixel, from four channels in the order in which they are stored."""
    height, width, _ = pixels.shape
    header = struct.pack("<IiiHHI20x4I", 108, width, -height, 1, 32, 3, *masks).ljust(108, b"\0")
    return struct.pack("<2sI4xI", b"BM", 122 + pixels.size, 122) + header + pixels.tobytes()


def heic(pixels, orientation=1):
    """The encoder turns the EXIF tag into the container's own rotation, as a phone does."""
    buffer = io.BytesIO()
    image = pillow_heif.from_bytes("RGB", pixels.shape[1::-1], pixels.tobytes())
    image.save(buffer, quality=-1, chroma=444, exif=EXIF + tiff_block(orientation))
    return buffer.getvalue()
