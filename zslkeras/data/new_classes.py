"""Classes that are to join a model's table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zslkeras.data.limits import check_class_count
from zslkeras.data.names import match_name, some_of
from zslkeras.data.prompts import check_spoken
from zslkeras.data.sentences import UNREAD_TEXT
from zslkeras.data.sources.folders import class_images
from zslkeras.data.sources.name_lists import listed_names
from zslkeras.data.tables.reading import encode_rows, read_class_table
from zslkeras.data.task import ClassTable
from zslkeras.support.errors import InputError


def read_new_classes(
    known: ClassTable,
    classes: str | Path | ClassTable | Sequence[Mapping[str, Any]] | None,
    names: str | Path | Sequence[str] | None,
    images: str | Path | None,
    words: bool,
) -> tuple[ClassTable, dict[str, list[Path]]]:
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
    return table, class_images(Path(images).expanduser(), table.names) if images else {}


def joined(known: ClassTable, new: ClassTable) -> ClassTable:
    check_class_count("The model with these classes", len(known) + len(new))
    taken = set(map(match_name, known.names))
    if repeated := [name for name in new.names if match_name(name) in taken]:
        raise InputError(f"The model already has {some_of(repeated)}. Give it new classes only.")
    vectors = np.concatenate([known.vectors, new.vectors])
    if known.words is not None and new.words is not None:
        table = replace(known, names=known.names + new.names, vectors=vectors, phrases=())
        check_spoken(table, np.arange(len(table)) < len(known))
        return replace(table, words=np.concatenate([known.words, new.words]))
    name_of = {vector.tobytes(): name for name, vector in zip(known.names, known.vectors, strict=True)}
    for name, vector in zip(new.names, new.vectors, strict=True):
        if twin := name_of.get(vector.tobytes()):
            has_text = any(column["kind"] == "text" for column in known.encoding.get("columns", ()))
            cause = f" Descriptions also read alike if they differ {UNREAD_TEXT}." if has_text else ""
            raise InputError(f"{name!r} is described exactly as the model's {twin!r}. Change a value.{cause}")
    return replace(known, names=known.names + new.names, vectors=vectors)
