import io
import json

import numpy as np
import PIL.Image
import pytest
from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data
from tensorboard.plugins.projector.projector_plugin import ProjectorPlugin
from tensorboard.util.tensor_util import make_ndarray
from werkzeug.test import Client

from tests.reporting.conftest import without_test_images
from zslkeras.reporting.tensorboard_summary import write_summary


def read(logs):
    events = EventMultiplexer().AddRunsFromDirectory(str(logs))
    events.Reload()
    return events


def tags(events, plugin):
    return {run: set(own) for run, own in events.PluginRunToTagToContent(plugin).items()}


def last(events, tag):
    return make_ndarray(events.Tensors("summary", tag)[-1].tensor_proto)


@pytest.fixture(scope="module")
def events(image_model):
    return read(image_model.folder / "logs")


def test_every_loss_term_and_validation_figure_has_a_curve(events):
    scalars = tags(events, "scalars")
    setnet = {f"train/{term}" for term in ("loss", "cross_entropy", "diversity")}
    assert (
        setnet | {f"validation/{name}" for name in ("zsl", "unseen", "seen", "h")}
        <= scalars["validation-1/setnet"]
    )
    assert setnet <= scalars["final/setnet"]
    assert {"train/loss", "train/cross_entropy", "train/divergence"} <= scalars["final/id3m"]


def test_attention_is_a_row_for_each_photo_and_a_column_for_each_map(events):
    assert tags(events, "images")["summary"] == {
        f"attention/{name}" for name in ("training", "test_seen", "test_unseen")
    }
    width, height = PIL.Image.open(io.BytesIO(last(events, "attention/test_unseen")[2])).size
    assert width / height == (1 + 8) / 3


def test_disagreement_histograms_count_the_test_rows(events, image_task):
    assert "disagreement/training" in tags(events, "histograms")["summary"]
    seen = image_task.seen[image_task.labels[image_task.test]]
    for name, rows in (("test_seen", seen), ("test_unseen", ~seen)):
        assert last(events, f"disagreement/{name}")[:, 2].sum() == rows.sum()


def test_hparams_hold_the_settings_beside_the_results(events, image_model):
    content = events.PluginRunToTagToContent("hparams")["summary"][SESSION_START_INFO_TAG]
    settings = parse_session_start_info_plugin_data(content).hparams
    assert (settings["backbone"].string_value, settings["id3m.epochs"].number_value) == ("tiny", 2)
    assert settings["ensemble.weight"].number_value == image_model.report["chosen"]["ensemble.weight"]
    assert last(events, "result/test_h") == pytest.approx(image_model.report["test"]["h"])


def test_the_projector_serves_the_class_embeddings(events, image_model):
    logs = str(image_model.folder / "logs")
    routes = ProjectorPlugin(
        TBContext(logdir=logs, data_provider=MultiplexerDataProvider(events, logs))
    ).get_plugin_apps()

    def get(route):
        return Client(routes[route]).get("/?run=summary&name=class_embeddings").data

    assert [e["tensorName"] for e in json.loads(get("/info"))["embeddings"]] == [
        "class_embeddings",
        "class_descriptions",
    ]
    expected = image_model.network.class_embeddings.numpy()
    np.testing.assert_allclose(np.frombuffer(get("/tensor"), "float32"), expected.ravel(), rtol=1e-3)
    rows = [line.split("\t") for line in get("/metadata").decode().splitlines()[1:]]
    assert [(name, side == "seen") for name, side in rows] == list(
        zip(image_model.classes.names, image_model.seen, strict=True)
    )


def test_without_an_outcome_no_test_row_is_read(image_model, image_task, tmp_path):
    for _ in range(2):
        write_summary(tmp_path, image_model, without_test_images(image_task), None, image_model.report)
    events = read(tmp_path)
    assert tags(events, "images") == {"summary": {"attention/training"}}
    assert tags(events, "histograms") == {"summary": {"disagreement/training"}}
    assert len(events.Tensors("summary", "attention/training")) == 1
