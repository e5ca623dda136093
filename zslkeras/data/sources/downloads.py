"""Fetch a benchmark's archive, check it, and unpack it without touching files that are there."""

import gzip
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

import pooch
from filelock import FileLock

from zslkeras.data.sources.catalogue import Archive
from zslkeras.support.errors import InputError, ZslError

_UNPACKERS = {".zip": pooch.Unzip, ".tgz": pooch.Untar, ".gz": pooch.Untar}


def install(archive: Archive, root: Path) -> list[str]:
    """Unpack the archive in `root`, downloading it unless it lies there. Return what the user should know."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        # Working inside `root` lets finished files be moved into place, not copied.
        with (
            FileLock(root / ".download.lock"),
            tempfile.TemporaryDirectory(prefix=".download-", dir=root) as work,
        ):
            file = root / archive.file_name
            if not file.is_file():
                file = _download(archive, Path(work, "download"), root)
            notes = _verify(archive, file)
            _unpack(file, Path(work, "unpacked"))
            _move_new(Path(work, "unpacked"), root / archive.into)
    except OSError as error:
        raise InputError(
            f"{archive.file_name} cannot be put in {root} ({error}). Choose another --data-dir."
        ) from error
    return notes


def _download(archive: Archive, folder: Path, root: Path) -> Path:
    name = archive.file_name
    # The checksum is left to _verify, which also serves archives saved by hand and doubtful checksums.
    store = pooch.Pooch(folder, "", registry={name: None}, urls={name: archive.url})
    try:
        return Path(store.fetch(name, downloader=pooch.HTTPDownloader(progressbar=True, chunk_size=2**16)))
    except OSError as error:
        raise ZslError(
            f"{archive.url} could not be downloaded ({error}). Try again, or save it by hand as "
            f"{root / name} and repeat the command."
        ) from error


def _verify(archive: Archive, file: Path) -> list[str]:
    found = pooch.file_hash(str(file))
    if archive.sha256 is None:
        return [f"{archive.file_name} has no published checksum. Its SHA-256 is {found}."]
    if found == archive.sha256:
        return []
    problem = f"{archive.file_name} has the SHA-256 {found}, not {archive.sha256}"
    if archive.confirmed:
        raise ZslError(f"{problem}: it is damaged or has changed, and was not unpacked. Get it again.")
    return [f"{problem} as others report. It was unpacked all the same."]


def _unpack(file: Path, folder: Path) -> None:
    folder.mkdir()
    try:
        if unpacker := _UNPACKERS.get(file.suffix):
            unpacker(extract_dir=folder.absolute())(str(file), "download", None)
        else:
            shutil.copyfile(file, folder / file.name)
    except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ZslError(f"{file.name} is damaged or unsafe to unpack ({error}). Get it again.") from error


def _move_new(source: Path, target: Path) -> None:
    if not target.exists():
        source.rename(target)
    elif source.is_dir():
        for child in source.iterdir():
            _move_new(child, target / child.name)
