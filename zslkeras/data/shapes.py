"""`shapes`: a zero-shot task that the package draws itself. Unseen classes are new combinations."""

import io
from itertools import product

import numpy as np

from zslkeras.data.drawing import ATTRIBUTES, draw_shapes
from zslkeras.data.task import ClassTable, Task

_SEED = 0


def shape_classes() -> dict[str, tuple[dict[str, str], bool]]:
    """For each class name, its attributes and whether it is unseen."""
    classes = {}
    for codes in product(*(range(len(values)) for values in ATTRIBUTES.values())):
        # With half of the combinations, no two classes differ only by neighbouring hues or by rounded corners.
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
            encoded = io.BytesIO()
            draw_shapes(**attributes, rng=rng)[0].save(encoded, "PNG", compress_level=1)
            images.append(encoded.getvalue())
            labels.append(label)
            in_train.append(not unseen and index < train_images)
    pairs = [(name, value) for name, values in ATTRIBUTES.items() for value in values]
    vectors = np.array([[a[name] == value for name, value in pairs] for a, _ in classes.values()], np.float32)
    return Task(
        name="shapes",
        classes=ClassTable(tuple(classes), vectors, tuple(f"{name}: {value}" for name, value in pairs)),
        labels=np.array(labels, np.int64),
        train=np.flatnonzero(in_train),
        test=np.flatnonzero(np.logical_not(in_train)),
        images=images,
        split="proposed",
        semantics="attributes",
    )
