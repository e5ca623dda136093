"""Load a public benchmark: its images or ResNet-101 features, with the field's split files."""

import os
from pathlib import Path

import numpy as np

from zslkeras.config.settings import DataSource
from zslkeras.data.images import require_files
from zslkeras.data.names import lines_of
from zslkeras.data.reading import read_text
from zslkeras.data.sources.catalogue import BENCHMARKS, STANDARD_SPLIT, XLSA17, Archive, Benchmark
from zslkeras.data.sources.layouts import image_rows, numbered_lines
from zslkeras.data.sources.matfiles import Arrays, cell_texts, from_one_based, read_mat
from zslkeras.data.sources.tfds import import_tfds
from zslkeras.data.tables.encoding import Values
from zslkeras.data.tables.scaling import attribute_encoding, embedding_encoding
from zslkeras.data.task import ClassTable, Indices, Task
from zslkeras.support.errors import InputError
from zslkeras.support.files import cache_folder


def load_benchmark(name: str, source: DataSource, ready_features: bool) -> Task:
    benchmark = BENCHMARKS[name]
    semantics = source.semantics or benchmark.semantics[0]
    if semantics not in benchmark.semantics:
        raise InputError(f"{name} has no {semantics}. Use --semantics {benchmark.semantics[0]}.")
    if source.split == "standard" and benchmark.split_archive is not XLSA17:
        raise InputError(f"{name} has no standard split. Leave --split out.")
    root = Path(source.data_dir or os.environ.get("ZSLKERAS_DATA") or cache_folder() / "data").expanduser()
    folder = root / benchmark.split_archive.provides / "data" / name.upper()
    split_folder = root / STANDARD_SPLIT.provides / folder.name if source.split == "standard" else folder
    features_file, split_file = folder / "res101.mat", split_folder / "att_splits.mat"

    has_images = any((root / archive.provides).is_dir() for archive in benchmark.image_archives[:1])
    features_only = features_file.is_file() and not has_images and not source.download
    use_features = ready_features or features_only or not benchmark.image_archives
    needed = {split_file: STANDARD_SPLIT if source.split == "standard" else benchmark.split_archive}
    if use_features:
        needed[features_file] = benchmark.split_archive
    else:
        wanted = (archive for archive in benchmark.image_archives if source.download or not archive.optional)
        needed |= {root / archive.provides: archive for archive in wanted}
    notes = _obtain(name, needed, root, source.download)

    split = read_mat(
        split_file,
        ("att", "trainval_loc", "test_unseen_loc"),
        ("test_seen_loc", "val_loc", "allclasses_names", "original_att", "att_original"),
    )
    names = _class_names(split)
    images = features = None
    if use_features:
        rows_place = features_file
        ready = read_mat(features_file, ("features", "labels"))
        features = np.ascontiguousarray(ready["features"].T, np.float32)
        labels = from_one_based(ready["labels"])
        if not ready_features:
            notes.append(
                f"No images of {name} are at hand: using the ResNet-101 features in {features_file}."
            )
    else:
        rows_place = root / benchmark.image_archives[0].provides
        images, labels = image_rows(name, rows_place, features_file, names)
        require_files(images, f"Unpack {benchmark.image_archives[0].file_name} again to restore:")
    train, test = _split_rows(split, labels, split_file, rows_place)
    if "test_seen_loc" not in split:
        notes.append("This split has no test images of seen classes, so it gives ZSL accuracy only.")

    if semantics == "attributes":
        values = _raw_attributes(benchmark, root, split, names)
        encoding = attribute_encoding(_attribute_names(benchmark, root, values.shape[1]), values)
    else:
        # Where there are no attributes, the split file holds the sentences.
        values = (_sentences(folder, names) if "attributes" in benchmark.semantics else split["att"]).T
        encoding = embedding_encoding("sentences", values)
    vectors = encoding.vectors(np.split(values, len(encoding.columns), axis=1))
    return Task(
        name=name,
        classes=ClassTable(names, vectors, encoding.labels, encoding.to_json()),
        labels=labels,
        train=train,
        test=test,
        images=images,
        features=features,
        validation_classes=_validation_classes(split, split_folder, names, labels, train),
        split=source.split,
        semantics=semantics,
        notes=tuple(notes),
    )


def _obtain(name: str, needed: dict[Path, Archive], root: Path, download: bool) -> list[str]:
    notes = []
    if download:
        from zslkeras.data.sources.downloads import install

        for archive in dict.fromkeys(archive for path, archive in needed.items() if not path.exists()):
            notes += install(archive, root)
    places = [
        f"{path.relative_to(root)}: from {archive.url}, unpacked in {root / archive.into}"
        for path, archive in needed.items()
        if not path.exists()
    ]
    if places:
        fetch = "Move them there" if download else "Add --download to fetch them"
        raise InputError(
            f"{name} needs files that are not in {root}:{lines_of(places)}\n"
            f"{fetch}, or name their folder with --data-dir or ZSLKERAS_DATA."
        )
    return notes


def _class_names(split: Arrays) -> tuple[str, ...]:
    if "allclasses_names" in split:
        return tuple(cell_texts(split["allclasses_names"]))
    # Only the flowers come with no names. TensorFlow Datasets lists them, in the order of their labels.
    return tuple(import_tfds().builder("oxford_flowers102", try_gcs=False).info.features["label"].names)


def _split_rows(
    split: Arrays, labels: Indices, split_file: Path, rows_place: Path
) -> tuple[Indices, Indices]:
    train, seen_test, unseen_test = (
        from_one_based(split.get(f"{part}_loc", np.empty(0)))
        for part in ("trainval", "test_seen", "test_unseen")
    )
    test = np.concatenate([seen_test, unseen_test])
    expected = max(train.max(), test.max()) + 1
    if len(labels) != expected:
        raise InputError(
            f"{rows_place} holds {len(labels):,} images, but {split_file} splits {expected:,}. "
            "Restore the official files, with none added or removed."
        )
    if labels.max() >= split["att"].shape[1] or np.isin(labels[unseen_test], labels[train]).any():
        raise InputError(f"The classes in {rows_place} do not fit {split_file}. Restore the official files.")
    return np.sort(train), np.sort(test)


def _validation_classes(
    split: Arrays, folder: Path, names: tuple[str, ...], labels: Indices, train: Indices
) -> Indices | None:
    # Only the classes are taken: in older files, val_loc also holds test rows.
    if "val_loc" in split:
        classes = labels[from_one_based(split["val_loc"])]
    elif (listing := folder / "valclasses1.txt").is_file():
        classes = np.flatnonzero(np.isin(names, read_text(listing)[0].split()))
    else:
        return None
    return np.intersect1d(classes, labels[train])


def _raw_attributes(benchmark: Benchmark, root: Path, split: Arrays, names: tuple[str, ...]) -> Values:
    """`att` on the scale of the data set's own attribute file, in which users write new classes."""
    unit = split["att"].T.astype(np.float64)
    raw = split.get("original_att", split.get("att_original"))
    if raw is None and benchmark.attribute_values and (path := root / benchmark.attribute_values).is_file():
        # CUB's file is in the order of the numbers that start its class names.
        raw = np.loadtxt(path)[np.argsort(np.argsort(names)) if names[0][0].isdigit() else slice(None)]
    if raw is None:
        return unit
    # Only lengths are taken, so that a file whose `att` was edited is still read as it stands.
    lengths = np.linalg.norm(raw if raw.shape == unit.shape else raw.T, axis=1, keepdims=True)
    return np.round(unit * lengths, 10)


def _attribute_names(benchmark: Benchmark, root: Path, count: int) -> tuple[str, ...]:
    names: list[str] = []
    if benchmark.attribute_names and (path := root / benchmark.attribute_names).is_file():
        is_mat = path.suffix == ".mat"
        names = cell_texts(read_mat(path, ("attributes",))["attributes"]) if is_mat else numbered_lines(path)
    return tuple(names if len(names) == count else (f"attribute {n}" for n in range(1, count + 1)))


def _sentences(folder: Path, names: tuple[str, ...]) -> Values:
    if not (path := folder / "sent_splits.mat").is_file():
        raise InputError(
            f"--semantics sentences needs {path}, which is in no official archive. "
            "Copy it from data/CUB in https://github.com/Hanzy1996/CE-GZSL."
        )
    sentences = read_mat(path, ("att", "allclasses_names"))
    if _class_names(sentences) != names:
        raise InputError(f"{path} lists other classes than att_splits.mat. Get it again.")
    return sentences["att"]
