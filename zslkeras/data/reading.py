"""Read users' files as bytes and as text."""

from pathlib import Path

import charset_normalizer

from zslkeras.support.errors import InputError

# Any further code page is now and then chosen for a Western European table with a few accents.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error


def read_text(path: Path) -> tuple[str, str]:
    """Return a file's text, and the encoding it was in."""
    # Names and numbers are not prose, so the look of the text must not count: it would turn down valid UTF-8.
    best = charset_normalizer.from_bytes(
        read_bytes(path),
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if best is None or "\0" in str(best):
        raise InputError(f"{path} is not text in a known encoding. Save it as CSV UTF-8 or as .xlsx.")
    return str(best), best.encoding
