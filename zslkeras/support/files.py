"""The cache folder, and writing files so that a reader sees all of one or none of it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

type PathLike = str | Path


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a sibling path to write to, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.stem}.partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Clear what killed writers of `path` left. No other may be at work on it."""
    for partial in path.parent.glob(f"{path.stem}.partial-{'[0-9a-f]' * 8}{path.suffix}"):
        partial.unlink()


def cache_folder() -> Path:
    """Where zslkeras keeps what it can make again."""
    return Path(os.environ.get("ZSLKERAS_CACHE") or platformdirs.user_cache_dir("zslkeras"))
