from dataclasses import replace

import pytest

from zslkeras.classifier import Classifier
from zslkeras.config.settings import Settings
from zslkeras.data import DataSource
from zslkeras.data.loading import task_for
from zslkeras.support.layers import replaced
from zslkeras.support.progress import Progress


@pytest.fixture(scope="session")
def image_task(shapes_folder):
    """What `image_model` was fitted on."""
    return task_for(DataSource(**shapes_folder), Settings())


@pytest.fixture(scope="session")
def image_outcome(image_model, image_task):
    return image_model.score(image_task, Progress())


def rebuilt(model, parts=(), **table):
    """The model with other parts in its network, or other fields in its class table."""
    network, classes = replaced(model.network, **dict(parts)), replace(model.classes, **table)
    embeddings = network.scorer.embed_table(classes, model.seen)
    return Classifier(replaced(network, class_embeddings=embeddings), classes, model.provenance)


def without_test_images(task):
    """Reading a test row of this task raises an error."""
    test = set(task.test.tolist())
    return replace(task, images=[b"" if row in test else image for row, image in enumerate(task.images)])
