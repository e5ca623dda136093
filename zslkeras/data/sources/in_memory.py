"""Labelled pictures or vectors that a Python caller holds."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zslkeras.config.settings import InMemory
from zslkeras.data.pictures import as_images
from zslkeras.data.sources.feature_files import array_rows, label_names
from zslkeras.data.sources.labelled import LabelledRows
from zslkeras.data.sources.manifests import sheet_rows
from zslkeras.data.tables.records import records_in, records_sheet
from zslkeras.data.task import Image
from zslkeras.support.errors import InputError


def held_vectors(given: InMemory, table_names: Sequence[str], in_order: bool) -> LabelledRows:
    if given.labels is None:
        raise InputError("Vectors in memory need `labels`: a class for each.")
    arrays = {"features": np.asarray(given.value), "labels": np.asarray(given.labels)}
    return array_rows(arrays, Path("features"), table_names, in_order)


def held_pictures(given: InMemory, table_names: Sequence[str], in_order: bool) -> LabelledRows:
    """A manifest, a dict of each class's pictures, a `tf.data.Dataset` of (picture, label), or pictures and labels."""
    value, labels, arrays = given.value, given.labels, {}
    if isinstance(value, Mapping):
        pairs = [(image, str(name)) for name, pictures in value.items() for image in as_images(pictures)]
    elif labels is None and hasattr(value, "as_numpy_iterator"):
        pairs = list(_examples(value))
        # Keras's `image_dataset_from_directory` numbers its folders.
        arrays = {"class_names": np.array(value.class_names)} if hasattr(value, "class_names") else {}
    elif labels is None and (records := records_in(value)) is not None:
        return sheet_rows(records_sheet(records, "The manifest"), Path(), "images")
    elif labels is None:
        raise InputError(
            "Pictures in memory need `labels`: a class for each. Or give a dict of each class's pictures."
        )
    elif len(images := as_images(value)) != np.size(labels):
        raise InputError(
            f"There are {len(images):,} pictures and {np.size(labels):,} labels. Give one for each."
        )
    else:
        pairs = list(zip(images, np.ravel(labels).tolist(), strict=True))
    if not pairs:
        raise InputError("`images` holds no picture.")
    rows = LabelledRows("`images`", "images", [], images=[image for image, _ in pairs])
    arrays["labels"] = np.array([label for _, label in pairs])
    rows.class_names = label_names(rows, arrays, table_names, in_order, first=0)
    return rows


def _examples(dataset: Any) -> Iterator[tuple[Image, Any]]:
    """Batched or not."""
    for element in dataset.as_numpy_iterator():
        if not (isinstance(element, tuple) and len(element) == 2):
            raise InputError("A tf.data.Dataset must give pairs of (picture, label).")
        pictures, labels = element[0], np.ravel(element[1]).tolist()
        # Keras's loaders give floats from 0 to 255. Others are refused, as their scale is not known.
        if (
            isinstance(pictures, np.ndarray)
            and pictures.dtype.kind == "f"
            and pictures.min() >= 0
            and pictures.max() > 2
        ):
            pictures = pictures.round().clip(max=255).astype("uint8")
        if len(images := as_images(pictures)) != len(labels):
            raise InputError(
                "A tf.data.Dataset must give one label for each picture: a name or a number, not one-hot."
            )
        yield from zip(
            images, (each.decode() if isinstance(each, bytes) else each for each in labels), strict=True
        )
