"""Feature vectors in a file: read those made elsewhere, and write a task's own."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from zslkeras.data.sources.labelled import LabelledRows, is_test
from zslkeras.data.sources.matfiles import Arrays, cell_texts, read_mat
from zslkeras.data.task import Task
from zslkeras.data.writing import write_arrays
from zslkeras.support.errors import InputError
from zslkeras.support.spilling import spilled

FEATURES_COMMAND = "zslkeras features"
_REQUIRED = ("features", "labels")
_OPTIONAL = ("class_names", "split", "groups", "guesses", "validation_classes")
_BLOCK_BYTES = 2**24


def write_features(path: Path | str, task: Task, features: NDArray[Any]) -> None:
    """Write `features`, a vector for each row of the task, with its labels and split, for `--features`."""
    rows = np.union1d(task.train, task.test)
    names = np.array(task.classes.names)
    arrays: dict[str, Any] = {
        "features": features if len(rows) == len(features) else features[rows],
        "labels": names[task.labels[rows]],
        "split": np.where(np.isin(rows, task.test), "test", "train"),
    }
    if task.groups is not None:
        arrays["groups"] = task.groups[rows]
    if task.is_guess is not None:
        arrays["guesses"] = task.is_guess[rows]
    if task.validation_classes is not None:
        arrays["validation_classes"] = names[task.validation_classes]
    if task.images and isinstance(task.images[0], Path):
        arrays["paths"] = np.array([str(task.images[row]) for row in rows.tolist()])
    write_arrays(Path(path), FEATURES_COMMAND, arrays)


def feature_rows(path: Path, table_names: Sequence[str], in_order: bool = True) -> LabelledRows:
    """`in_order` says that `table_names` are in the order of the user's table, so that numbers may index them."""
    if not path.is_file():
        raise InputError(f"{path} is not found. --features takes an .npz or .mat file.")
    is_mat = path.suffix.lower() == ".mat"
    arrays = read_mat(path, _REQUIRED, _OPTIONAL) if is_mat else _read_npz(path)
    return array_rows(arrays, path, table_names, in_order, is_mat)


def array_rows(
    arrays: Arrays, path: Path, table_names: Sequence[str], in_order: bool, is_mat: bool = False
) -> LabelledRows:
    """`path` names the arrays in messages."""
    count = arrays["labels"].size
    for name in ("split", "groups", "guesses"):
        if name in arrays and arrays[name].size != count:
            raise InputError(
                f"{path}: {name!r} has {arrays[name].size:,} entries, but 'labels' has {count:,}."
            )

    rows = LabelledRows(str(path), path.stem, [], features=_features(path, arrays["features"], count, is_mat))
    rows.class_names = label_names(rows, arrays, table_names, in_order, first=int(is_mat))
    if "groups" in arrays:
        rows.groups = cell_texts(arrays["groups"])
    if "guesses" in arrays:
        rows.is_guess = arrays["guesses"].ravel().astype(bool)
    if "validation_classes" in arrays:
        rows.validation_classes = cell_texts(arrays["validation_classes"])
    if "split" in arrays:
        words = cell_texts(arrays["split"])
        rows.is_test = is_test(words, lambda _, problem: InputError(f"{path}, 'split': {problem}"))
    return rows


def _read_npz(path: Path) -> Arrays:
    if not zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is no .npz or .mat file. Write one with np.savez(file, features=..., labels=...)."
        )
    try:
        with np.load(path, allow_pickle=False) as archive:
            held = list(archive)
            arrays = {name: archive[name] for name in ("labels", *_OPTIONAL) if name in archive}
            if "features" in archive:
                with archive.zip.open("features.npy") as member:
                    arrays["features"] = _mapped(member)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Save names as np.array(names, dtype=str)."
        ) from error
    if missing := [name for name in _REQUIRED if name not in held]:
        raise InputError(f"{path} has no array {missing[0]!r}. It holds: {', '.join(held)}.")
    return arrays


def _mapped(member: IO[bytes]) -> NDArray[Any]:
    """An array of an .npz, which NumPy can only read whole, as a map of a temporary file."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
    shape, in_columns, dtype = read_header(member)
    if dtype.hasobject or not all(shape):
        member.seek(0)
        return npy.read_array(member)
    blocks = iter(lambda: member.read(_BLOCK_BYTES), b"")
    contents = spilled({"bytes": np.frombuffer(block, np.uint8)} for block in blocks)["bytes"]
    return contents.view(dtype).reshape(shape, order="F" if in_columns else "C")


def _features(path: Path, features: NDArray[Any], count: int, is_mat: bool) -> NDArray[np.floating[Any]]:
    is_matrix = features.ndim == 2 and features.size and features.dtype.kind in "fiub"
    if not is_matrix or count not in features.shape:
        raise InputError(
            f"{path}: 'features' must be numbers, a row for each of the {count:,} labels. "
            f"Received: {features.dtype} of shape {features.shape}."
        )
    # MATLAB files keep a vector in each column.
    if features.shape[1] == count and (is_mat or len(features) != count):
        features = features.T
    kind, blocks = (
        np.float16 if features.dtype == np.float16 else np.float32,
        features.nbytes // _BLOCK_BYTES + 1,
    )
    if features.dtype != kind or not features.flags.c_contiguous:
        features = spilled({"rows": rows.astype(kind)} for rows in np.array_split(features, blocks))["rows"]
    finite = np.concatenate([np.isfinite(rows).all(axis=1) for rows in np.array_split(features, blocks)])
    if not finite.all():
        raise InputError(
            f"{path}: vector {finite.argmin()} (from 0) holds NaN or infinity. Remove or remake it."
        )
    return features


def label_names(
    rows: LabelledRows, arrays: Arrays, table_names: Sequence[str], in_order: bool, first: int
) -> list[str]:
    labels = arrays["labels"].ravel()
    if labels.dtype.kind not in "fiu":
        return cell_texts(labels)
    if (labels != np.rint(labels)).any():
        raise InputError(f"{rows.origin}: 'labels' must be class names or whole numbers.")
    numbers = labels.astype(np.int64)
    if "class_names" in arrays:
        names, where = cell_texts(arrays["class_names"]), "'class_names'"
    elif set(map(str, np.unique(numbers))) <= set(table_names):
        return list(map(str, numbers))
    elif not in_order:
        raise InputError(
            f"{rows.origin}: 'labels' are numbers, which count the rows of a class table. Give it as --classes "
            "TABLE, or store names as labels."
        )
    else:
        names, where = list(table_names), "the rows of the class table"
        if numbers.min() > first and not first:
            raise InputError(
                f"{rows.origin}: 'labels' start at {numbers.min()}, so they could count from 0 or from 1. "
                "Store names as labels, or add 'class_names', which they index from 0."
            )
        rows.notes.append(
            f"The labels in {rows.origin} are numbers: {first} is taken as the table's first class."
        )
    if numbers.min() < first or numbers.max() >= len(names) + first:
        raise InputError(
            f"{rows.origin}: 'labels' run from {numbers.min()} to {numbers.max()}, "
            f"but {where} are numbered {first} to {len(names) + first - 1}."
        )
    return [names[number - first] for number in numbers]
