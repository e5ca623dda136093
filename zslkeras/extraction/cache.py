"""The feature cache: for each way of computing features, an append-only store keyed by image content.

A store is a folder with one raw file for each kind of feature, and an index with one record for each row.
A row counts once its record is written, and only while its checksum matches, so a killed writer or a
damaged file costs just the rows concerned. Only writers take the lock.
"""

import hashlib
import json
import math
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from zslkeras.data.near_copies import looks_cache
from zslkeras.support.errors import ZslError
from zslkeras.support.files import cache_folder

_RECORD = np.dtype([("digest", "V16"), ("checksum", "<u4")])
_OTHER_FILES = {"backbones/zslkeras-*": "converted models", "sentences/zslkeras-*": "vectors of descriptions"}

Layout = Mapping[str, tuple[tuple[int, ...], str]]
"""For each kind of feature, one row's shape and dtype."""
Batches = Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]
"""The indices of some images, and their features."""


class FeatureStore:
    def __init__(self, recipe: Mapping[str, Any], layout: Layout) -> None:
        """`recipe` names everything, the image apart, that changes a feature."""
        self.recipe = dict(recipe)
        self.layout = dict(sorted(layout.items()))
        self._description = json.dumps({**recipe, "layout": self.layout}, sort_keys=True, indent=1)
        key = hashlib.sha256(self._description.encode()).hexdigest()[:20]
        self.folder = cache_folder() / "features" / key

    def find(self, digests: Sequence[bytes]) -> np.ndarray:
        """Each image's row in `arrays()`, or -1 if it is absent or damaged."""
        records, arrays = self._records(), self.arrays()
        stored = min(len(array) for array in arrays.values())
        held = records["digest"][:stored]
        likely = np.flatnonzero(np.isin(_openings(held), _openings(np.array(digests, held.dtype))))
        row_of = dict(zip(held[likely].tolist(), likely.tolist(), strict=True))
        rows = np.array([row_of.get(digest, -1) for digest in digests], dtype=np.int64)
        for i, row in enumerate(rows):
            if row >= 0 and _checksum(array[row] for array in arrays.values()) != records["checksum"][row]:
                rows[i] = -1
        return rows

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything stored, memory-mapped."""
        arrays = {}
        for name, (shape, dtype) in self.layout.items():
            rows = _size(self.folder / name) // self._row_bytes(name)
            mapped = np.memmap(self.folder / name, dtype, "r", shape=(rows, *shape)) if rows else None
            arrays[name] = np.empty((0, *shape), dtype) if mapped is None else np.asarray(mapped)
        return arrays

    def prepare(self, rows: int) -> None:
        """Fail now, not after the work, if that many more rows cannot be written."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / "recipe.json").write_text(self._description)
        except OSError as error:
            raise self.unwritable(error.strerror) from error
        needed = rows * sum(map(self._row_bytes, self.layout))
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise self.unwritable(f"{needed / 1e9:.2f} GB are needed and {free / 1e9:.2f} GB are free")

    def fill(
        self, digests: Sequence[bytes], compute: Callable[[np.ndarray], Batches], name: Callable[[int], str]
    ) -> np.ndarray:
        """Add what is missing, and `find` it all. `compute` is given positions in `digests`, and may skip some."""
        rows = self.find(digests)
        if (rows >= 0).all():
            return rows
        missing = np.array(list({digests[i]: i for i in np.flatnonzero(rows < 0).tolist()}.values()))
        self.prepare(len(missing))
        for indices, features in compute(missing):
            for index, *values in zip(missing[indices], *features.values(), strict=True):
                # The comparison fails for NaN too.
                if not all(np.abs(value).max() <= np.finfo("float16").max for value in values):
                    raise ZslError(
                        f"{name(index)}: its features are not finite, or too large for float16, so they were not "
                        "cached. Check the backbone's weights, and the precision it runs in."
                    )
            self.append([digests[i] for i in missing[indices].tolist()], features)
        return self.find(digests)

    def append(self, digests: Sequence[bytes], features: Mapping[str, np.ndarray]) -> None:
        arrays = {name: np.ascontiguousarray(features[name], self.layout[name][1]) for name in self.layout}
        checksums = [_checksum(row) for row in zip(*arrays.values(), strict=True)]
        records = np.array(list(zip(digests, checksums, strict=True)), _RECORD)
        try:
            with FileLock(self.folder / "lock"):
                start = _size(self.folder / "index") // _RECORD.itemsize
                for name, array in [*arrays.items(), ("index", records)]:
                    (self.folder / name).touch()
                    with (self.folder / name).open("r+b") as file:
                        file.seek(start * (array.nbytes // len(array)))
                        file.write(array.tobytes())
        except OSError as error:
            raise self.unwritable(error.strerror) from error

    def _records(self) -> np.ndarray:
        count = _size(self.folder / "index") // _RECORD.itemsize
        return np.fromfile(self.folder / "index", _RECORD, count) if count else np.empty(0, _RECORD)

    def _row_bytes(self, name: str) -> int:
        shape, dtype = self.layout[name]
        return math.prod(shape) * np.dtype(dtype).itemsize

    def unwritable(self, reason: str | None) -> ZslError:
        return ZslError(
            f"Cannot write to the feature cache {self.folder}: {reason}. Free some space with "
            "`zslkeras cache clear`, or point ZSLKERAS_CACHE at another folder. Finished features are kept."
        )


def _openings(digests: np.ndarray) -> np.ndarray:
    """The first half of each, as a number, which is quick to compare."""
    return np.ascontiguousarray(digests).view("<u8")[::2]


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _checksum(arrays: Iterable[np.ndarray]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(array.data, checksum)
    return checksum


@dataclass(frozen=True)
class CacheEntry:
    description: str
    images: int | None
    bytes: int


def cache_entries() -> list[CacheEntry]:
    entries = []
    for recipe_file in sorted(cache_folder().glob("features/*/recipe.json")):
        try:
            recipe = json.loads(recipe_file.read_text())
            size = f" at {recipe['size']} pixels" if "size" in recipe else ""
            description = f"{recipe['backbone']}{size}, {recipe['precision']}"
        except ValueError, KeyError:
            description = "a damaged store"
        images = _size(recipe_file.with_name("index")) // _RECORD.itemsize
        entries.append(CacheEntry(description, images, sum(map(_size, recipe_file.parent.iterdir()))))
    for pattern, description in _OTHER_FILES.items():
        if size_in_bytes := sum(map(_size, cache_folder().glob(pattern))):
            entries.append(CacheEntry(description, None, size_in_bytes))
    if look_bytes := _size(looks_cache()):
        entries.append(CacheEntry("perceptual hashes", None, look_bytes))
    return entries


def clear_cache() -> int:
    """Delete cached features, hashes and converted models, and nothing else there. Returns the bytes freed."""
    freed = sum(entry.bytes for entry in cache_entries())
    for recipe in list(cache_folder().glob("features/*/recipe.json")):
        shutil.rmtree(recipe.parent)
    for file in [file for pattern in _OTHER_FILES for file in cache_folder().glob(pattern)]:
        file.unlink()
    looks_cache().unlink(missing_ok=True)
    return freed
