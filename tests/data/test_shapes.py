import colorsys

import numpy as np
import pytest
from scipy import ndimage

from zslkeras.data import DataSource, load_task
from zslkeras.data.loading import DATASETS
from zslkeras.data.sources.drawing import draw_shapes
from zslkeras.data.sources.shapes import shapes_task
from zslkeras.data.tables.reading import read_class_table


def test_unseen_classes_are_new_combinations_of_well_covered_values():
    task = load_task(DataSource(dataset="shapes"))
    assert (
        f"{len(set(task.images)):,} images, {task.seen.sum()} seen and {(~task.seen).sum()}"
        in DATASETS["shapes"]
    )
    assert set(task.labels[task.test]) == set(range(48))
    vectors = task.classes.vectors
    assert len(np.unique(vectors, axis=0)) == 48
    assert (vectors[task.seen].sum(axis=0) == 3 * vectors[~task.seen].sum(axis=0)).all()
    assert np.linalg.matrix_rank(vectors[task.seen]) == np.linalg.matrix_rank(vectors)


def test_the_pictures_are_always_the_same():
    assert shapes_task(1, 1, 1).images == shapes_task(1, 1, 1).images


@pytest.mark.parametrize(("colour", "degrees"), [("yellow", 60), ("blue", 240)])
@pytest.mark.parametrize(("count", "objects"), [("one", 1), ("two", 2)])
@pytest.mark.parametrize("shape", ["circle", "square", "triangle", "cross"])
def test_the_mask_covers_objects_as_described(shape, colour, degrees, count, objects):
    rng = np.random.default_rng(0)
    for _ in range(10):
        picture, mask = draw_shapes(shape, colour, "solid", count, rng)
        pixels = np.asarray(picture) / 255
        assert ndimage.label(mask, np.ones((3, 3)))[1] == objects
        assert colorsys.rgb_to_hsv(*np.median(pixels[mask], axis=0))[0] * 360 == pytest.approx(
            degrees, abs=12
        )
        assert np.median(pixels[~mask]) < 0.35


def test_written_shapes_read_back_as_the_same_classes(drawn):
    made, written = shapes_task(1, 1, 1), load_task(drawn)
    assert written.classes.names == made.classes.names
    assert (written.seen == made.seen).all()
    assert (read_class_table(drawn.classes, made.classes.encoding).vectors == made.classes.vectors).all()
