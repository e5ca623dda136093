"""Recognise a photo that was resized, saved again or put in another format."""

import os
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import batched
from pathlib import Path

import imagehash
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from zslkeras.data.images import content_digests, read_upright
from zslkeras.data.splits import first_linked
from zslkeras.data.task import Image, Indices
from zslkeras.support.errors import InputError
from zslkeras.support.files import cache_folder

_HASH_SIDE, _BRIGHTNESS_SIDE, _TINT_SIDE = 12, 8, 2
# pHash ignores colour and contrast, so on its own it takes a red circle for a blue one.
LOOK = np.dtype(
    [
        ("phash", "u1", _HASH_SIDE**2 // 8),
        ("brightness", "u1", _BRIGHTNESS_SIDE**2),
        ("tint", "u1", 2 * _TINT_SIDE**2),
    ]
)
"""The bytes of a look. Models and the cache store them, so a change needs a new format and a new cache file."""
NO_CLASS = -1

# How far copies may differ in one part alone: in bits, and in levels of 255. See benchmarks/near_copies.py.
_MOST_BITS, _MOST_BRIGHTNESS, _MOST_TINT = 20, 3, 5
_MOST_LOOKS_ACROSS_CLASSES = 10
_DECODED_SIDE = 192
_ORDERS, _NEIGHBOURS = 48, 4
_LOOKS_A_COMMIT = 512


def looks_cache() -> Path:
    return cache_folder() / "looks-1.sqlite"


def image_looks(images: Sequence[Image]) -> list[bytes | None]:
    """Each image's look, or None if it cannot be read. Contents that were met before are not decoded."""
    digests = content_digests(images)
    looks = _cached(digests)
    new = {digest: image for digest, image in zip(digests, images, strict=True) if digest not in looks}
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        for part in batched(new, _LOOKS_A_COMMIT, strict=False):
            made = zip(part, pool.map(_look, (new[digest] for digest in part)), strict=True)
            readable = {digest: look for digest, look in made if look}
            _add_to_cache(readable)
            looks |= readable
    return [looks.get(digest) for digest in digests]


def first_alike(looks: Sequence[bytes | None], labels: Indices) -> Indices:
    """For each look, the first of those that are copies of the same photo. A label may be NO_CLASS."""
    first = np.arange(len(looks))
    rows = np.flatnonzero([look is not None for look in looks])
    whole = np.frombuffer(b"".join(filter(None, looks)), f"V{LOOK.itemsize}")
    distinct, which = np.unique(whole, return_inverse=True)
    sets = first_linked(len(distinct), *_close_pairs(distinct.view(LOOK)))[which]

    # Many look-alikes that the user tells apart are one scene, as from a fixed camera, and not one photo.
    classes = np.unique(np.stack([sets, labels[rows]])[:, labels[rows] != NO_CLASS], axis=1)[0]
    is_scene = (np.bincount(classes, minlength=len(distinct)) > 1) & (
        np.bincount(sets, minlength=len(distinct)) > _MOST_LOOKS_ACROSS_CLASSES
    )
    rows, sets = rows[~is_scene[sets]], sets[~is_scene[sets]]
    _, earliest, which = np.unique(sets, return_index=True, return_inverse=True)
    first[rows] = rows[earliest[which]]
    return first


def are_close(one: NDArray[np.void], other: NDArray[np.void]) -> NDArray[np.bool_]:
    """Compare two arrays of LOOK, pair by pair."""
    distance = (np.bitwise_count(one["phash"] ^ other["phash"]).sum(axis=1) / _MOST_BITS) ** 2
    near = np.flatnonzero(distance <= 1)
    for part, most in (("brightness", _MOST_BRIGHTNESS), ("tint", _MOST_TINT)):
        difference = one[part][near].astype(np.float32) - other[part][near]
        distance[near] += np.mean((difference / most) ** 2, axis=1)
    return distance <= 1


def _close_pairs(looks: NDArray[np.void]) -> tuple[Indices, Indices]:
    """Sort by one choice of bits after another, and compare only neighbours: copies meet in some order."""
    bits, rng = np.unpackbits(looks["phash"], axis=1), np.random.default_rng(0)
    pairs = []
    for _ in range(_ORDERS):
        chosen = np.take(bits, rng.permutation(bits.shape[1])[:64], axis=1)
        order = np.argsort(np.packbits(chosen).view(">u8"), kind="stable")
        in_order = np.take(looks, order)
        for step in range(1, _NEIGHBOURS + 1):
            close = np.flatnonzero(are_close(in_order[:-step], in_order[step:]))
            pairs.append([order[close], order[close + step]])
    one, other = np.concatenate(pairs, axis=1)
    return one, other


def _look(image: Image) -> bytes | None:
    try:
        picture = read_upright(image, _DECODED_SIDE)
    except InputError:
        # Unreadable images are named together, before their features are made.
        return None
    small = picture.resize((4 * _HASH_SIDE,) * 2, PIL.Image.Resampling.LANCZOS, reducing_gap=3)
    brightness, tint = (
        np.asarray(small.resize((side, side), PIL.Image.Resampling.BILINEAR).convert("YCbCr"))
        for side in (_BRIGHTNESS_SIDE, _TINT_SIDE)
    )
    phash = np.packbits(imagehash.phash(small, _HASH_SIDE).hash)
    return phash.tobytes() + brightness[..., 0].tobytes() + tint[..., 1:].tobytes()


def _cached(digests: Sequence[bytes]) -> dict[bytes, bytes]:
    looks: dict[bytes, bytes] = {}
    with suppress(sqlite3.Error), closing(sqlite3.connect(looks_cache())) as cache:
        for part in batched(digests, _LOOKS_A_COMMIT, strict=False):
            looks.update(
                cache.execute(f"SELECT * FROM looks WHERE digest IN ({','.join('?' * len(part))})", part)
            )
    return looks


def _add_to_cache(looks: dict[bytes, bytes]) -> None:
    with suppress(OSError, sqlite3.Error):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(looks_cache())) as cache, cache:
            cache.execute(
                "CREATE TABLE IF NOT EXISTS looks (digest BLOB PRIMARY KEY, look BLOB) WITHOUT ROWID"
            )
            cache.executemany("INSERT OR IGNORE INTO looks VALUES (?, ?)", looks.items())
