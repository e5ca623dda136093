"""What a text encoder is asked about each class."""

import re

import numpy as np

from zslkeras.data.task import ClassTable
from zslkeras.support.errors import InputError

LONGEST_NAME = 150
"""In characters. The text side reads 64 tokens, the prompt's included."""

# As in `001.Black_footed_Albatross`, `03_tulip` or `n02085620-Chihuahua`, but not `10_of_clubs`.
_NUMBERING = re.compile(r"^(\d+\.\s*|(0\d+|n\d{8})[_ -]+)(?=[^\d\s])")
# Other punctuation stays, as it may be all that tells two names apart: `A+` and `A-`.
_JOINTS = re.compile(r"[\s_]+|(?<=\w)[-+](?=\w)|(?<=[a-z]{3})(?=[A-Z][a-z])")


def spoken(name: str) -> str:
    """A name as its words."""
    return " ".join(_JOINTS.sub(" ", _NUMBERING.sub("", name)).split()).lower()


def check_spoken(table: ClassTable, seen: np.ndarray) -> None:
    """Refuse a name that is too long to be read, and a class that only its numbering tells from another."""
    first_with: dict[tuple[str, bytes], int] = {}
    for index, name in enumerate(table.names):
        if len(name) > LONGEST_NAME:
            raise InputError(
                f"The name {name[:40]!r}... has {len(name):,} characters, over the limit of {LONGEST_NAME}. "
                "Shorten it, and put the rest in a column `description` of a class table."
            )
        first = first_with.setdefault((spoken(name), table.vectors[index].tobytes()), index)
        if first != index and not (seen[first] and seen[index]):
            raise InputError(
                f"{table.names[first]!r} and {name!r} both read as {spoken(name)!r}, and nothing else tells them "
                "apart. Rename one."
            )
