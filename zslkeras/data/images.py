"""Find image files, and hand them over in a form that TensorFlow's decoder reads correctly."""

import hashlib
import io
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import batched, chain
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps

from zslkeras.data.limits import MAX_PIXELS
from zslkeras.data.names import counted, lines_of
from zslkeras.data.reading import read_bytes, refuse_unreadable
from zslkeras.data.task import Image
from zslkeras.support.errors import InputError

_FILES_A_JOB = 8
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP", "AVIF", "JPEG2000", "PPM")
# HEIC cannot be read, but a folder of phone photos deserves a message rather than silence.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".webp", ".tif", ".tiff", ".bmp", ".avif", ".jp2"}
    | {".ppm", ".pgm", ".heic", ".heif"}
)
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN"})
_JPEG_FORMATS = ("JPEG", "MPO")
_JPEG_END = b"\xff\xd9"
_PNG_DEPTH_AT = 24
_PNG_METADATA_MARKS = (b"eXIf", b"Raw profile type exif", b"XML:com.adobe.xmp")


def read_encoded(image: Image) -> bytes:
    """Return a JPEG, PNG or GIF: the file itself where TensorFlow reads it correctly, else an upright PNG."""
    contents = _contents(image)
    with _opened(image, contents) as picture:
        if _tensorflow_reads(picture, contents):
            return contents
        encoded = io.BytesIO()
        upright_rgb(picture).save(encoded, "PNG", compress_level=1, icc_profile=None)
        return encoded.getvalue()


def content_digests(images: Iterable[Image]) -> list[bytes]:
    return _on_all_cores(content_digest, images)


def content_digest(image: Image) -> bytes:
    """A hash of the contents. A fit asks several times, so it is remembered while the file is unchanged."""
    # Reading a file that cannot be looked at gives the message.
    with suppress(OSError):
        # File times are coarse, so a file written just now could change again unnoticed.
        if not isinstance(image, bytes) and time.time() - (state := Path(image).stat()).st_ctime >= 2:
            return _remembered_digest(
                image, (state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
            )
    return _digest(image)


def _digest(image: Image) -> bytes:
    return hashlib.sha256(_contents(image)).digest()[:16]


@lru_cache(maxsize=1 << 20)
def _remembered_digest(path: Path, state: tuple[int, ...]) -> bytes:
    return _digest(path)


def check_images(images: Iterable[Image]) -> None:
    """Raise one InputError that names every image that cannot be decoded."""
    if problems := list(filter(None, _on_all_cores(_problem_with, images))):
        raise InputError(
            f"{counted(len(problems), 'image')} cannot be read. Replace or remove:{lines_of(problems, 50)}"
        )


def _on_all_cores[Result](function: Callable[[Image], Result], images: Iterable[Image]) -> list[Result]:
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        # Handing over one small file at a time would cost more than reading it.
        parts = pool.map(lambda part: list(map(function, part)), batched(images, _FILES_A_JOB, strict=False))
        return list(chain.from_iterable(parts))


def require_files(paths: Iterable[Path], remedy: str) -> None:
    missing = [path for path in paths if not os.path.isfile(path)]  # noqa: PTH113 (never raises)
    if missing:
        raise InputError(f"{counted(len(missing), 'image')} not found. {remedy}{lines_of(missing)}")


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Expand folders, at any depth, to their images. Other paths are kept, to be judged when read."""
    found: list[Path] = []
    for path in map(Path, paths):
        inside = images_below(path) if path.is_dir() else [path]
        if not inside:
            raise InputError(f"{path} holds no images (JPEG, PNG, WebP, TIFF, GIF, BMP or AVIF).")
        found += inside
    return found


def images_below(folder: Path) -> list[Path]:
    found = []
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse_unreadable, followlinks=True):
        # A link back to a parent would never end.
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        paths = (Path(parent, name) for name in sorted(files) if not is_hidden(name))
        found += [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    return found


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _contents(image: Image) -> bytes:
    return image if isinstance(image, bytes) else read_bytes(Path(image))


@contextmanager
def _opened(image: Image, contents: bytes) -> Iterator[PIL.Image.Image]:
    """Read the header, and turn whatever Pillow raises on this image into an InputError."""
    name = f"An image of {len(image):,} bytes" if isinstance(image, bytes) else image
    try:
        with PIL.Image.open(io.BytesIO(contents), formats=_FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            yield picture
    except PIL.Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 10**6
        raise InputError(f"{name}: over the limit of {limit} megapixels. Scale it down.") from error
    except PIL.UnidentifiedImageError as error:
        problem = (
            "not an image in a known format. Save it as JPEG or PNG" if contents else "the file is empty"
        )
        raise InputError(f"{name}: {problem}.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(f"{name}: damaged or cut short ({error}).") from error


def _problem_with(image: Image) -> str | None:
    try:
        with _opened(image, contents := _contents(image)) as picture:
            # Reading a JPEG through costs as much as decoding it, and one with its end mark was not cut short.
            if not (picture.format in _JPEG_FORMATS and contents.endswith(_JPEG_END)):
                picture.draft(None, (1, 1))
                picture.load()
    except InputError as error:
        return str(error)
    return None


def _tensorflow_reads(picture: PIL.Image.Image, contents: bytes) -> bool:
    if picture.format in _JPEG_FORMATS:
        return True
    if picture.format not in ("PNG", "GIF") or "transparency" in picture.info:
        return False
    # TensorFlow misreads a PNG of under 8 bits when it adds alpha, and refuses one without its end mark.
    if picture.format == "PNG" and (contents[_PNG_DEPTH_AT] < 8 or b"IEND" not in contents[-12:]):
        return False
    # Pillow decodes a whole PNG to look for EXIF, so ask only if there may be some.
    if any(mark in contents for mark in _PNG_METADATA_MARKS):
        return picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
    return True


def upright_rgb(picture: PIL.Image.Image) -> PIL.Image.Image:
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        picture = _eight_bit(picture)
    if picture.has_transparency_data:
        white = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def _eight_bit(picture: PIL.Image.Image) -> PIL.Image.Image:
    """Scale deep grey values, which Pillow's own conversion would clip to white."""
    values = np.nan_to_num(np.asarray(picture, np.float32), posinf=0, neginf=0)
    black = min(float(values.min()), 0.0)
    white = max(float(values.max()), 1.0 if picture.mode == "F" else 65535.0)
    return PIL.Image.fromarray(np.rint((values - black) * (255 / (white - black))).astype(np.uint8))
