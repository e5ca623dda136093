"""`shapes`: a zero-shot task that the package draws itself. Unseen classes are new combinations."""

import io
from itertools import product
from pathlib import Path

import numpy as np

from zslkeras.config.settings import DataSource
from zslkeras.data.sources.drawing import ATTRIBUTES, draw_shapes
from zslkeras.data.tables.reading import encode_rows
from zslkeras.data.task import Task
from zslkeras.data.writing import write_csv
from zslkeras.support.errors import InputError

_SEED = 0


def shape_classes() -> dict[str, tuple[dict[str, str], bool]]:
    """For each class name, its attributes and whether it is unseen."""
    classes = {}
    for codes in product(*(range(len(values)) for values in ATTRIBUTES.values())):
        # With half of the combinations, no two classes differ only by a near hue or by their corners.
        if sum(codes) % 2:
            continue
        shape, colour, _, count = codes
        # This leaves out a quarter of the classes of every attribute value.
        unseen = count == colour // 3 and shape // 2 == colour % 2
        attributes = {
            name: values[code] for (name, values), code in zip(ATTRIBUTES.items(), codes, strict=True)
        }
        classes["{count}_{texture}_{colour}_{shape}".format(**attributes)] = (attributes, unseen)
    return classes


def shapes_task(train_images: int = 64, seen_test_images: int = 16, unseen_images: int = 48) -> Task:
    """Draw the task, with this many images a class."""
    rng = np.random.default_rng(_SEED)
    classes = shape_classes()
    images, labels, in_train = [], [], []
    for label, (attributes, unseen) in enumerate(classes.values()):
        for index in range(unseen_images if unseen else train_images + seen_test_images):
            images.append(_png(attributes, rng))
            labels.append(label)
            in_train.append(not unseen and index < train_images)
    return Task(
        name="shapes",
        classes=encode_rows([{"class": name, **values} for name, (values, _) in classes.items()], None),
        labels=np.array(labels, np.int64),
        train=np.flatnonzero(in_train),
        test=np.flatnonzero(np.logical_not(in_train)),
        images=images,
        split="proposed",
        semantics="attributes",
    )


def write_shapes(folder: Path | str, images_per_class: int = 10) -> DataSource:
    """Write shapes as own data (`images/CLASS/`, `classes.csv`, `unseen.txt`), and return their source."""
    folder = Path(folder)
    images, table, unseen_list = folder / "images", folder / "classes.csv", folder / "unseen.txt"
    if taken := [path for path in (images, table, unseen_list) if path.exists()]:
        raise InputError(f"{taken[0]} exists. Choose another folder.")
    rng = np.random.default_rng(_SEED)
    classes = shape_classes()
    write_csv(
        table, ["class", *ATTRIBUTES], ([name, *values.values()] for name, (values, _) in classes.items())
    )
    unseen_list.write_text("".join(f"{name}\n" for name, (_, unseen) in classes.items() if unseen), "utf-8")
    for name, (attributes, _) in classes.items():
        (images / name).mkdir(parents=True)
        for index in range(images_per_class):
            (images / name / f"{index:03d}.png").write_bytes(_png(attributes, rng))
    return DataSource(images=images, classes=table, unseen=str(unseen_list))


def _png(attributes: dict[str, str], rng: np.random.Generator) -> bytes:
    encoded = io.BytesIO()
    draw_shapes(**attributes, rng=rng)[0].save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()
