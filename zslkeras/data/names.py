"""Names as people write them, and as messages show them."""

import re
import unicodedata
from collections.abc import Iterable

_SEPARATORS = re.compile(r"[\s_]+|(?<=\w)[-+](?=\w)")
# Punctuation becomes plain, and invisible marks go.
_PLAIN = str.maketrans("’‘‐–", "''--", "\u200b\u200e\u200f\ufeff\u00ad")


def match_name(name: str) -> str:
    """The form in which names are compared: `Black_footed`, `black-footed` and `black footed` share one."""
    plain = unicodedata.normalize("NFKC", name).translate(_PLAIN)
    return " ".join(_SEPARATORS.sub(" ", plain.casefold()).split())


def safe_folder_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "data"


def some_of(items: Iterable[object], most: int = 5, separator: str = ", ") -> str:
    """List the first few items and count the rest."""
    texts = [str(item) for item in items]
    rest = [f"and {len(texts) - most:,} more"] if len(texts) > most else []
    return separator.join(texts[:most] + rest)


def lines_of(problems: Iterable[object], most: int = 20) -> str:
    """The same, as indented lines to follow a colon."""
    return "\n  " + some_of(problems, most, "\n  ")


def counted(number: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{number:,} {noun if number == 1 else plural}"
