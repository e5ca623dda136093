"""Labelled images from TensorFlow Datasets."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from zslkeras.data.sources.labelled import LabelledRows
from zslkeras.data.writing import replacing
from zslkeras.support.errors import InputError
from zslkeras.support.files import cache_folder
from zslkeras.support.startup import load_tensorflow

_NAME = re.compile(r"\w+(/[\w.-]+)?(:\d+\.[\d*]+\.[\d*]+)?")
_FILES_A_FOLDER = 10_000


def import_tfds() -> Any:
    """Import tensorflow-datasets so that it contacts only the hosts of a download."""
    os.environ.setdefault("NO_GCE_CHECK", "true")
    import tensorflow_datasets as tfds

    # Otherwise a name is also looked up in a register of community data sets, over the network.
    tfds.core.visibility.set_availables([tfds.core.visibility.DatasetType.TFDS_PUBLIC])
    return tfds


def tfds_rows(name: str, data_dir: Path | None, download: bool) -> LabelledRows:
    """Pool every split of the data set: none of them is a zero-shot split."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"tfds:{name} is no data set name. Write tfds:NAME, tfds:NAME/CONFIG or tfds:NAME:1.0.0."
        )
    tfds = import_tfds()
    try:
        builder = tfds.builder(name, data_dir=data_dir, try_gcs=False)
    except (tfds.core.DatasetNotFoundError, ValueError, AssertionError) as error:
        raise InputError(
            f"tfds:{name} is not found. See https://www.tensorflow.org/datasets/catalog for the names."
        ) from error
    image_key = _only_key(builder.info.features, "image", tfds.features.Image, name)
    label_key = _only_key(builder.info.features, "label", tfds.features.ClassLabel, name)
    if not builder.is_prepared():
        if not download:
            raise InputError(f"tfds:{name} is not in {builder.data_dir}. Add --download, or set --data-dir.")
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))

    # As files, the images are bounded by disk and read like anyone's photos.
    prepared_at = (Path(builder.data_dir) / "dataset_info.json").stat().st_mtime_ns
    folder = cache_folder() / "tfds" / f"{builder.info.full_name}-{prepared_at}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "labels.npy").is_file():
            _unpack(tfds, builder, image_key, label_key, folder)
    labels = np.load(folder / "labels.npy")
    names = builder.info.features[label_key].names
    images = [_image_path(folder, row) for row in range(len(labels))]
    return LabelledRows(f"tfds:{name}", builder.name, [names[label] for label in labels], images=images)


def _only_key(features: Any, usual: str, kind: type, name: str) -> str:
    found = [key for key, feature in features.items() if isinstance(feature, kind)]
    if usual not in found and len(found) != 1:
        raise InputError(
            f"tfds:{name} has no single {usual} for each example. It has: {', '.join(features)}."
        )
    return usual if usual in found else found[0]


def _unpack(tfds: Any, builder: Any, image_key: str, label_key: str, folder: Path) -> None:
    load_tensorflow()
    labels: list[int] = []
    for split in sorted(builder.info.splits):
        examples = builder.as_dataset(
            split, shuffle_files=False, decoders={image_key: tfds.decode.SkipDecoding()}
        ).map(lambda example: (example[image_key], example[label_key]))
        for image, label in examples.as_numpy_iterator():
            # Test splits with secret labels mark them -1.
            if label >= 0:
                path = _image_path(folder, len(labels))
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(image)
                labels.append(label)
    with replacing(folder / "labels.npy") as file:
        np.save(file, np.array(labels, np.int64))


def _image_path(folder: Path, row: int) -> Path:
    return folder / str(row // _FILES_A_FOLDER) / f"{row}.image"
