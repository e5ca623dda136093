"""Labelled rows from the user, before they meet the class table."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslkeras.data.names import counted, lines_of, match_name
from zslkeras.data.task import Image, Indices
from zslkeras.support.errors import InputError, suggestion

IS_TEST = {
    **dict.fromkeys(("train", "training", "trainval", "val", "valid", "validation"), False),
    **dict.fromkeys(("test", "testing", "test seen", "test unseen"), True),
}
"""The words for a split. Validation rows join training, from which zslkeras draws its own."""
_MOST_SUGGESTIONS = 10


@dataclass
class LabelledRows:
    origin: str
    name: str
    class_names: Sequence[str]
    """For each row, its class as the user wrote it."""
    images: Sequence[Image] | None = None
    features: NDArray[np.floating[Any]] | None = None
    groups: Sequence[object] | None = None
    """For each row, a value that its group shares, or "" for none."""
    is_test: NDArray[np.bool_] | None = None
    is_guess: NDArray[np.bool_] | None = None
    """Rows that lie where `sort` put them."""
    validation_classes: Sequence[str] | None = None
    row_numbers: Sequence[int] = ()
    """Where each row stands in a manifest, for messages."""
    notes: list[str] = field(default_factory=list)

    def described(self, row: int) -> str:
        if self.images is None:
            return f"vector {row}"
        return str(image) if isinstance(image := self.images[row], Path) else f"picture {row}"


def is_test(words: Sequence[str], error: Callable[[int, str], InputError]) -> NDArray[np.bool_]:
    """Read each row's word for its split. `error` adds the place of a row to a problem."""
    sides = [IS_TEST.get(match_name(word)) for word in words]
    if None in sides:
        row = sides.index(None)
        raise error(row, f"{words[row]!r} is no split. Write train or test in every row.")
    return np.array(sides)


def class_indices(
    written: Sequence[str],
    names: Sequence[str],
    origin: object,
    table: object,
    row_numbers: Sequence[int] = (),
) -> Indices:
    """Look each written name up in a table's `names`, and refuse together those that are not there."""
    found = look_up(written, names)
    if missing := [name for name, index in found.items() if index is None]:
        used = set(found.values())
        unused = [name for index, name in enumerate(names) if index not in used]
        problems = [
            f"{name!r}{f' (row {row_numbers[written.index(name)]})' if row_numbers else ''}."
            + (suggestion(name, unused) or suggestion(name, names))
            for name in missing[:_MOST_SUGGESTIONS]
        ] + missing[_MOST_SUGGESTIONS:]
        raise InputError(
            f"{origin} has {counted(len(missing), 'class')} with no row in {table}. "
            f"Correct the spelling, or add a row for each:{lines_of(problems, _MOST_SUGGESTIONS)}"
        )
    return np.array([found[name] for name in written], np.int64)


def look_up(written: Sequence[str], names: Sequence[str]) -> dict[str, int | None]:
    """Each distinct written name's index in `names`, or None."""
    index_of = name_index(names)
    distinct = dict.fromkeys(written)
    return {name: index_of.get(match_name(name), index_of.get(_unnumbered(name))) for name in distinct}


def name_index(names: Sequence[str]) -> dict[str, int]:
    """Index names by their matching form, and by that form without a leading number where it is unique."""
    bare: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        bare.setdefault(_unnumbered(name), []).append(index)
    unique = {key: indices[0] for key, indices in bare.items() if len(indices) == 1}
    return unique | {match_name(name): index for index, name in enumerate(names)}


def _unnumbered(name: str) -> str:
    """Folders are often numbered to keep their order, as in `001.Black_footed_Albatross`."""
    return match_name(re.sub(r"^\d+\.\s*(?=\D)", "", name))
