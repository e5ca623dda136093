"""Classes that are to join a model's table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zslkeras.data.limits import check_class_count
from zslkeras.data.names import match_name, some_of
from zslkeras.data.sources.folders import class_images
from zslkeras.data.tables.reading import encode_rows, read_class_table
from zslkeras.data.task import ClassTable
from zslkeras.support.errors import InputError


def read_new_classes(
    encoding: dict[str, Any],
    classes: str | Path | ClassTable | Sequence[Mapping[str, Any]],
    images: str | Path | None,
) -> tuple[ClassTable, dict[str, list[Path]]]:
    """The rows to add to a model with this `encoding`, and any photos of them."""
    if isinstance(classes, str | Path):
        classes = read_class_table(Path(classes).expanduser(), encoding)
    table = classes if isinstance(classes, ClassTable) else encode_rows(classes, encoding)
    return table, class_images(Path(images).expanduser(), table.names) if images else {}


def joined(known: ClassTable, new: ClassTable) -> ClassTable:
    check_class_count("The model with these classes", len(known) + len(new))
    taken = set(map(match_name, known.names))
    if repeated := [name for name in new.names if match_name(name) in taken]:
        raise InputError(f"The model already has {some_of(repeated)}. Give it new classes only.")
    name_of = {vector.tobytes(): name for name, vector in zip(known.names, known.vectors, strict=True)}
    for name, vector in zip(new.names, new.vectors, strict=True):
        if twin := name_of.get(vector.tobytes()):
            raise InputError(f"{name!r} is described exactly as the model's {twin!r}. Change a value.")
    return replace(known, names=known.names + new.names, vectors=np.concatenate([known.vectors, new.vectors]))
