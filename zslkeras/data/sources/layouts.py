"""List a benchmark's images in the row order of its split files, from the layout of its official download."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zslkeras.data.images import images_below
from zslkeras.data.reading import read_text
from zslkeras.data.sources.matfiles import cell_texts, from_one_based, read_mat
from zslkeras.data.task import Indices
from zslkeras.support.errors import InputError


def image_rows(
    dataset: str, images: Path, features_file: Path, class_names: Sequence[str]
) -> tuple[list[Path], Indices]:
    """Return each row's file below `images`, and its index in `class_names`."""
    if dataset == "flo":
        return _flower_rows(images)
    files = _listed_files(dataset, images, features_file)
    index_of = {name: index for index, name in enumerate(class_names)}
    labels = []
    for file in files:
        # SUN files scenes under their first letter, and a variant in a folder below its scene.
        name = "_".join(file.split("/")[dataset == "sun" : -1])
        if name not in index_of:
            raise InputError(f"{images / file} is in no class of {dataset}. Move it out of {images}.")
        labels.append(index_of[name])
    return [images / file for file in files], np.array(labels, np.int64)


def numbered_lines(path: Path) -> list[str]:
    """Read a list whose lines are a number and a name."""
    return [line.split(maxsplit=1)[-1].strip() for line in read_text(path)[0].splitlines() if line.strip()]


def _listed_files(dataset: str, images: Path, features_file: Path) -> list[str]:
    """Prefer a list to the folder's contents: only a list can name a missing file."""
    if dataset == "cub" and (index := images.with_name("images.txt")).is_file():
        return sorted(numbered_lines(index))
    if features_file.is_file() and "image_files" in (found := read_mat(features_file, (), ("image_files",))):
        return [path.rpartition(f"/{images.name}/")[2] for path in cell_texts(found["image_files"])]
    if dataset == "sun" and (index := images.parent / "SUNAttributeDB/images.mat").is_file():
        return sorted(cell_texts(read_mat(index, ("images",))["images"]))
    return sorted(path.relative_to(images).as_posix() for path in images_below(images))


def _flower_rows(images: Path) -> tuple[list[Path], Indices]:
    parts = ("trnid", "valid", "tstid")
    ids = read_mat(images.with_name("setid.mat"), parts)
    order = np.concatenate([from_one_based(ids[part]) for part in parts])
    labels = from_one_based(read_mat(images.with_name("imagelabels.mat"), ("labels",))["labels"])
    return [images / f"image_{index + 1:05d}.jpg" for index in order], labels[order]
