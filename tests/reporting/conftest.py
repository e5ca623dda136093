from dataclasses import replace

import pytest

from zslkeras.config.settings import Settings
from zslkeras.data import DataSource
from zslkeras.data.loading import task_for
from zslkeras.network import ZeroShotNetwork
from zslkeras.support.progress import Progress


@pytest.fixture(scope="session")
def image_task(shapes_folder):
    """What `image_model` was fitted on."""
    return task_for(DataSource(**shapes_folder), Settings())


@pytest.fixture(scope="session")
def image_outcome(image_model, image_task):
    return image_model.score(image_task, Progress())


def rebuilt(model, heads=None, encoder=None, **table):
    """The model with other heads, another encoder, or other fields in its class table."""
    network, classes = model.network, replace(model.classes, **table)
    heads, encoder = heads or network.heads, encoder or network.encoder
    embeddings = heads.embed_table(classes.vectors, model.seen)
    parts = (encoder, heads, classes, model.seen, embeddings, network.calibration, model.provenance)
    return type(model)(ZeroShotNetwork.assemble(*parts))


def without_test_images(task):
    """Reading a test row of this task raises an error."""
    test = set(task.test.tolist())
    return replace(task, images=[b"" if row in test else image for row, image in enumerate(task.images)])
