"""Classes that are to join a model's table."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zslkeras.config.precedence import resolve
from zslkeras.config.settings import DataSource
from zslkeras.data.limits import check_class_count
from zslkeras.data.loading import own_rows
from zslkeras.data.names import match_name, some_of
from zslkeras.data.prompts import check_spoken
from zslkeras.data.sentences import UNREAD_TEXT
from zslkeras.data.sources.labelled import class_indices
from zslkeras.data.sources.name_lists import listed_names
from zslkeras.data.tables.reading import encode_rows, read_class_table
from zslkeras.data.task import ClassTable, Image
from zslkeras.support.errors import InputError


def read_new_classes(
    known: ClassTable,
    classes: Any,
    names: str | Path | Sequence[str] | None,
    images: Any,
    labels: Any,
    words: bool,
) -> tuple[ClassTable, dict[str, list[Image]]]:
    """The rows to add to a model's `known` classes, and any photos of them. `words` is whether it reads names."""
    if (classes is None) == (names is None):
        raise InputError("Give the new classes either as --classes TABLE or as --names.")
    encoding = known.encoding | {"words": True} if words and known.encoding else known.encoding
    if isinstance(classes, str | Path):
        table = read_class_table(Path(classes).expanduser(), encoding)
    elif classes is not None:
        table = classes if isinstance(classes, ClassTable) else encode_rows(classes, encoding)
    elif not words or names is None:
        raise InputError("This model reads no names, so a new class needs a row: give --classes TABLE.")
    elif encoding:
        table = encode_rows([{"class": name} for name in listed_names(names)], encoding)
    else:
        listed = tuple(listed_names(names))
        table = ClassTable(listed, np.tile(known.vectors.mean(axis=0), (len(listed), 1)), known.columns)
    return table, {} if images is None else _photos(
        resolve({"images": images, "labels": labels})[0], table.names
    )


def _photos(source: DataSource, names: Sequence[str]) -> dict[str, list[Image]]:
    """Those of each of `names` that has any. Any other class is refused."""
    rows, found = own_rows(source, names), dict[str, list[Image]]()
    for note in rows.notes:
        warnings.warn(note, stacklevel=1)
    labels = class_indices(rows.class_names, names, rows.origin, "the class table")
    for label, image in zip(labels, rows.images or (), strict=True):
        found.setdefault(names[label], []).append(image)
    return found


def joined(known: ClassTable, new: ClassTable) -> ClassTable:
    check_class_count("The model with these classes", len(known) + len(new))
    taken = set(map(match_name, known.names))
    if repeated := [name for name in new.names if match_name(name) in taken]:
        raise InputError(f"The model already has {some_of(repeated)}. Give it new classes only.")
    phrases = tuple(phrase for part in (known, new) for phrase in part.phrases or [""] * len(part))
    table = replace(
        known,
        names=known.names + new.names,
        vectors=np.concatenate([known.vectors, new.vectors]),
        phrases=phrases if any(phrases) else (),
        rows=known.rows and new.rows and known.rows + new.rows,
    )
    if known.words is not None and new.words is not None:
        check_spoken(table, np.arange(len(table)) < len(known))
        return replace(table, words=np.concatenate([known.words, new.words]))
    name_of = {vector.tobytes(): name for name, vector in zip(known.names, known.vectors, strict=True)}
    for name, vector in zip(new.names, new.vectors, strict=True):
        if twin := name_of.get(vector.tobytes()):
            has_text = any(column["kind"] == "text" for column in known.encoding.get("columns", ()))
            cause = f" Descriptions also read alike if they differ {UNREAD_TEXT}." if has_text else ""
            raise InputError(f"{name!r} is described exactly as the model's {twin!r}. Change a value.{cause}")
    return table
