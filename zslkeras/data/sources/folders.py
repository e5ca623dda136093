"""Images in a folder for each class."""

from pathlib import Path

import numpy as np

from zslkeras.data.images import IMAGE_SUFFIXES, images_and_others, is_hidden, require_files, skipped_notes
from zslkeras.data.names import counted, match_name, some_of
from zslkeras.data.reading import refuse_unreadable
from zslkeras.data.sources.labelled import IS_TEST, LabelledRows
from zslkeras.data.sources.sort_record import ASIDE, SortRecord
from zslkeras.support.errors import InputError


def folder_rows(root: Path) -> LabelledRows:
    """Read `root/CLASS/`, or `root/train/CLASS/` and `root/test/CLASS/`. Images may lie at any depth."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give one that holds a folder of images for each class.")
    top, record = _folders_in(root), SortRecord.read(root)
    is_split = bool(top) and not record and all(match_name(folder.name) in IS_TEST for folder in top)
    parents = top if is_split else [root]
    held = {folder: images_and_others(folder) for parent in parents for folder in _folders_in(parent)}
    held = {folder: inside for folder, inside in held.items() if not (record and folder.name in ASIDE)}
    found = {folder: inside for folder, (inside, _) in held.items()}
    images = [image for inside in found.values() for image in inside]
    skipped = skipped_notes([file for _, others in held.values() for file in others], root)
    if not images:
        remedy = skipped or ["Put each class's images in a folder named after it."]
        raise InputError(f"{root} has no folders of images. {remedy[0]}")
    require_files(images, "Repair or remove these links:")
    folders = [folder for folder, inside in found.items() for _ in inside]
    rows = LabelledRows(str(root), root.resolve().name, [folder.name for folder in folders], images=images)
    if record:
        rows.class_names = [record.class_in(folder.name) for folder in folders]
        rows.is_guess = record.left_in_place(images, [folder.name for folder in folders])
    if is_split:
        rows.is_test = np.array([IS_TEST[match_name(folder.parent.name)] for folder in folders])

    rows.notes += skipped
    if not record and (empty := [folder.name for folder, inside in found.items() if not inside]):
        rows.notes.append(f"Folders with no images: {some_of(empty)}.")
    beside = (path for parent in parents for path in sorted(parent.iterdir()) if not is_hidden(path.name))
    if loose := [path.name for path in beside if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()]:
        rows.notes.append(f"Left out {counted(len(loose), 'image')} in no class's folder: {some_of(loose)}.")
    return rows


def _folders_in(parent: Path) -> list[Path]:
    try:
        return sorted(path for path in parent.iterdir() if path.is_dir() and not is_hidden(path.name))
    except OSError as error:
        refuse_unreadable(error)
