"""Find image files, and read them: as pixels, or in a form that TensorFlow's decoder reads correctly."""

import hashlib
import importlib.util
import io
import os
import re
import struct
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import batched, chain, filterfalse
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import JpegImagePlugin, TiffImagePlugin

from zslkeras.data import png_chunks
from zslkeras.data.deep_grey import eight_bit
from zslkeras.data.limits import MAX_PIXELS
from zslkeras.data.names import counted, lines_of, some_of
from zslkeras.data.orientation import UPRIGHT, orientation_of, plainly_oriented_jpeg, upright
from zslkeras.data.reading import read_bytes, refuse_unreadable
from zslkeras.data.task import Image
from zslkeras.support.errors import InputError

_FILES_A_JOB = 8
_FORMATS = ("PNG", "GIF", "WEBP", "TIFF", "BMP", "AVIF", "JPEG2000", "PPM")
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".webp", ".tif", ".tiff", ".bmp", ".avif", ".jp2"}
    | {".ppm", ".pgm", ".heic", ".heif", ".hif"}
)
_SYSTEM_NAMES = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini"})
_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
_HEIC_BRAND = re.compile(rb"....ftyp(....){0,8}he[iv][cxms]", re.DOTALL)


def read_encoded(image: Image) -> bytes:
    """Return what the decoder takes: a JPEG or PNG with its pixels untouched, and any other as an upright PNG."""
    with _opened(image) as (picture, contents):
        if picture.format == "JPEG":
            return plainly_oriented_jpeg(picture, contents)
        return contents if picture.format == "PNG" else _upright_png(picture)


def read_upright(image: Image, least_side: int) -> PIL.Image.Image:
    """In RGB, to look at. A large one may come at a smaller scale, down to `least_side`."""
    with _opened(image) as (picture, _):
        picture.draft(None, (least_side, least_side))
        return _upright_rgb(picture)


def read_pixels(image: Image, least_side: int) -> tuple[np.ndarray, int]:
    """As `read_upright`, but a JPEG is left as it is stored. Also returns the orientation that is yet to be applied."""
    with _opened(image) as (picture, _):
        if picture.format != "JPEG":
            return np.asarray(_upright_rgb(picture)), UPRIGHT
        picture.draft(None, (least_side, least_side))
        if picture.mode == "CMYK":
            return _from_inks(picture), orientation_of(picture)
        return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB")), orientation_of(
            picture
        )


def _from_inks(jpeg: PIL.Image.Image) -> np.ndarray:
    """As a SavedModel does it. Pillow rounds otherwise, and inverts every file, which suits only Adobe's."""
    light = np.asarray(jpeg, np.uint16)
    light = 255 - light if "adobe" in jpeg.info else light
    return (light[..., :3] * light[..., 3:] // 255).astype("uint8")


def pixel_count(image: Image) -> int:
    with _opened(image) as (picture, _):
        return picture.width * picture.height


def encode_picture(picture: PIL.Image.Image) -> bytes:
    """As `read_encoded`, for a picture that the caller has opened or made."""
    with _refusing(
        getattr(picture, "filename", "") or f"An image of {picture.width} x {picture.height} pixels"
    ):
        _check_size(picture)
        return _upright_png(picture)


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
    return fresh_digest(image)


def fresh_digest(image: Image) -> bytes:
    return hashlib.sha256(_contents(image)).digest()[:16]


@lru_cache(maxsize=1 << 20)
def _remembered_digest(path: Path, state: tuple[int, ...]) -> bytes:
    return fresh_digest(path)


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


def find_images(paths: Iterable[Path], note: Callable[[str], None] = warnings.warn) -> list[Path]:
    return list(each_image(paths, note))


def each_image(paths: Iterable[Path], note: Callable[[str], None]) -> Iterator[Path]:
    """Expand folders, at any depth, to their images, with a `note` of what else they hold.

    Other paths are kept, to be judged when read.
    """
    for path in map(Path, paths):
        if not path.is_dir():
            yield path
            continue
        skipped, is_empty = [], True
        for file in _files_below(path):
            if _is_image(file):
                is_empty = False
                yield file
            else:
                skipped.append(file)
        notes = skipped_notes(skipped, path)
        if is_empty:
            raise InputError(" ".join([f"{path} holds no images.", *notes]))
        for text in notes:
            note(text)


def images_below(folder: Path) -> list[Path]:
    return images_and_others(folder)[0]


def images_and_others(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files at any depth that are not hidden: those named as images, and the rest."""
    files = list(_files_below(folder))
    return list(filter(_is_image, files)), list(filterfalse(_is_image, files))


def _is_image(file: Path) -> bool:
    return file.suffix.lower() in IMAGE_SUFFIXES


def _files_below(folder: Path) -> Iterator[Path]:
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse_unreadable, followlinks=True):
        # A link back to a parent would never end.
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield from (Path(parent, name) for name in sorted(files) if not is_hidden(name))


def skipped_notes(skipped: Sequence[Path], root: Path) -> list[str]:
    """One note that counts these files by suffix and names some of each, or none if there are none."""
    names: dict[str, list[str]] = {}
    for path in skipped:
        names.setdefault(path.suffix.lower() or "with no suffix", []).append(
            path.relative_to(root).as_posix()
        )
    kinds = sorted(names.items(), key=lambda kind: -len(kind[1]))
    listed = some_of((f"{len(own):,} {suffix} ({some_of(own, 2)})" for suffix, own in kinds), 8, "; ")
    remedy = "To have a picture read, save it as .jpg or .png."
    return [f"Skipped {counted(len(skipped), 'file')} in {root}: {listed}. {remedy}"] if skipped else []


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_NAMES


def _contents(image: Image) -> bytes:
    return image if isinstance(image, bytes) else read_bytes(Path(image))


@contextmanager
def _opened(image: Image) -> Iterator[tuple[PIL.Image.Image, bytes]]:
    """The picture with its header read, and the bytes that it is read from."""
    name = f"An image of {len(image):,} bytes" if isinstance(image, bytes) else image
    if not (contents := _contents(image)):
        raise InputError(f"{name}: the file is empty.")
    if contents.startswith(png_chunks.SIGNATURE):
        contents = png_chunks.bare_png(contents)
    if _HEIC_BRAND.match(contents) and not importlib.util.find_spec("pillow_heif"):
        raise InputError(
            f"{name}: HEIC needs the extra `heic`. Run `pip install pillow-heif`, or save it as JPEG."
        )
    with _refusing(name), _open(contents) as picture:
        _check_size(picture)
        yield picture, contents


def _open(contents: bytes) -> PIL.Image.Image:
    file = io.BytesIO(contents)
    if contents.startswith(_JPEG_START):
        return _Jpeg(file)
    if _HEIC_BRAND.match(contents):
        from pillow_heif import HeifImageFile

        return HeifImageFile(file)
    return PIL.Image.open(file, formats=_FORMATS)


class _Jpeg(JpegImagePlugin.JpegImageFile):
    def _open(self) -> None:
        # Pillow would look for a resolution in the EXIF, and give up the picture if that tag is broken.
        self.info["dpi"] = (72, 72)
        super()._open()


def _check_size(picture: PIL.Image.Image) -> None:
    if picture.width * picture.height > MAX_PIXELS:
        raise PIL.Image.DecompressionBombError


@contextmanager
def _refusing(name: object) -> Iterator[None]:
    """Turn whatever Pillow raises on an image into an InputError."""
    try:
        yield
    except PIL.Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 10**6
        raise InputError(f"{name}: over the limit of {limit} megapixels. Scale it down.") from error
    except PIL.UnidentifiedImageError as error:
        problem = "not an image in a known format, or one with a damaged header"
        raise InputError(f"{name}: {problem}. Save it as JPEG or PNG.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error) as error:
        raise InputError(f"{name}: damaged or cut short ({error}).") from error


def _problem_with(image: Image) -> str | None:
    try:
        with _opened(image) as (picture, contents):
            # Reading a JPEG through costs as much as decoding it, and one with its end mark was not cut short.
            if not (picture.format == "JPEG" and contents.endswith(_JPEG_END)):
                picture.draft(None, (1, 1))
                picture.load()
    except InputError as error:
        return str(error)
    return None


def _upright_png(picture: PIL.Image.Image) -> bytes:
    encoded = io.BytesIO()
    _upright_rgb(picture).save(encoded, "PNG", compress_level=1, icc_profile=None)
    return encoded.getvalue()


def _upright_rgb(picture: PIL.Image.Image) -> PIL.Image.Image:
    # Pillow holds a TIFF's unsigned 32-bit values as signed ones.
    is_unsigned = isinstance(picture, TiffImagePlugin.TiffImageFile) and (
        picture.mode == "I" and picture.tag_v2.get(TiffImagePlugin.SAMPLEFORMAT, (1,)) == (1,)
    )
    picture = upright(picture)
    # Pillow's own conversion would clip deep grey to white.
    if picture.mode.startswith(("I", "F")):
        values = np.asarray(picture, np.uint32 if is_unsigned else None)
        is_clear = values == picture.info.get("transparency", np.nan)
        picture = PIL.Image.fromarray(np.where(is_clear, np.uint8(255), eight_bit(values)))
    if picture.has_transparency_data:
        white = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")
