"""Images in a folder for each class."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zslkeras.data.images import IMAGE_SUFFIXES, images_and_others, is_hidden, require_files, skipped_notes
from zslkeras.data.names import counted, match_name, some_of
from zslkeras.data.reading import refuse_unreadable
from zslkeras.data.sources.labelled import IS_TEST, LabelledRows, class_indices
from zslkeras.support.errors import InputError


def folder_rows(root: Path) -> LabelledRows:
    """Read `root/CLASS/`, or `root/train/CLASS/` and `root/test/CLASS/`. Images may lie at any depth."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give one that holds a folder of images for each class.")
    top = _folders_in(root)
    is_split = bool(top) and all(match_name(folder.name) in IS_TEST for folder in top)
    parents = top if is_split else [root]
    held = {folder: images_and_others(folder) for parent in parents for folder in _folders_in(parent)}
    found = {folder: inside for folder, (inside, _) in held.items()}
    images = [image for inside in found.values() for image in inside]
    skipped = skipped_notes([file for _, others in held.values() for file in others], root)
    if not images:
        remedy = skipped or ["Put each class's images in a folder named after it."]
        raise InputError(f"{root} has no folders of images. {remedy[0]}")
    require_files(images, "Repair or remove these links:")
    folders = [folder for folder, inside in found.items() for _ in inside]
    rows = LabelledRows(str(root), root.resolve().name, [folder.name for folder in folders], images=images)
    if is_split:
        rows.is_test = np.array([IS_TEST[match_name(folder.parent.name)] for folder in folders])

    rows.notes += skipped
    if empty := [folder.name for folder, inside in found.items() if not inside]:
        rows.notes.append(f"Folders with no images: {some_of(empty)}.")
    beside = (path for parent in parents for path in sorted(parent.iterdir()) if not is_hidden(path.name))
    if loose := [path.name for path in beside if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()]:
        rows.notes.append(f"Left out {counted(len(loose), 'image')} in no class's folder: {some_of(loose)}.")
    return rows


def class_images(folder: Path | str, names: Sequence[str]) -> dict[str, list[Path]]:
    """The images of each of `names` that has a folder. A folder of any other name is refused."""
    rows = folder_rows(Path(folder))
    for note in rows.notes:
        warnings.warn(note, stacklevel=1)
    found: dict[str, list[Path]] = {}
    labels = class_indices(rows.class_names, names, folder, "the class table")
    for label, image in zip(labels, rows.images or (), strict=True):
        found.setdefault(names[label], []).append(image)
    return found


def _folders_in(parent: Path) -> list[Path]:
    try:
        return sorted(path for path in parent.iterdir() if path.is_dir() and not is_hidden(path.name))
    except OSError as error:
        refuse_unreadable(error)
