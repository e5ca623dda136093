"""Every method, gate and kind of backbone exports to portable ops that answer as Python does."""

import csv
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.conftest import generated_task
from tests.serving.conftest import Served, assert_agrees, assert_portable, strings
from zslkeras.classifier import Classifier
from zslkeras.config.backbones import Backbone
from zslkeras.data.images import read_encoded
from zslkeras.data.tables.reading import read_class_table
from zslkeras.data.tables.scaling import attribute_encoding
from zslkeras.encoders.presets import port_network
from zslkeras.gating.detector import Detector
from zslkeras.models import ID3M
from zslkeras.serving.class_vectors import scaled, value_names
from zslkeras.support.errors import InputError
from zslkeras.support.layers import clone, replaced


@pytest.mark.parametrize(
    ("method", "gate"),
    [("ensemble", "hard"), ("setnet", "none"), ("prototypes", "stacking"), ("tdcss", "soft")],
)
def test_a_model_fitted_on_ready_features_serves_features(quick_fit, method, gate):
    task = generated_task()
    settings = {"tdcss.epochs": 2, "tdcss.least_steps": 20}
    model = quick_fit(task, settings, method=method, gate=gate, export=True)
    served, features = Served(model.folder / "1"), task.features[task.test]
    assert_portable(served.version)
    assert set(served.signatures) - {"__saved_model_init_op"} == {"serving_default", "scores", "new_classes"}
    assert_agrees(served(features=features), model.predict_features(features))
    zeros = np.zeros((1, 24), "float32")
    assert_agrees(served(features=zeros), model.predict_features(zeros))
    assert "features must be finite" in served(features=zeros * np.nan)

    new = replace(task.classes, names=("a", "b"), vectors=task.classes.vectors[-2:] + 0.1)
    reply = served(
        "new_classes", features=features, class_names=strings(new.names), class_vectors=new.vectors
    )
    assert_agrees(reply, model.add_classes(new).predict_features(features))
    with pytest.raises(InputError, match="no backbone"):
        model.export(model.folder, "bfloat16")


def as_the_paper_has_it(model, files):
    """A twin SetNet and two fold models, each on a backbone of its own. Half of `files` go to the twin."""
    rng, network, encoder = np.random.default_rng(0), model.network, model.network.image_encoder
    branches = {name: encoder.copy() for name in ("novel", "fold0", "fold1")}
    twin = clone(network.scorer)
    id3m = ID3M(np.arange(model.seen.sum()) % 2, 64, own_features=True)
    for kernel in (
        twin.trained.attend.kernel,
        id3m.kernel,
        *(b.blocks[-1].conv.kernel for b in branches.values()),
    ):
        kernel.assign_add(np.float32(rng.normal(0, 0.05, kernel.shape)))
    encoder = replaced(encoder, branches=branches)
    detector = Detector(network.detector.whitening, id3m, network.detector.landmarks.numpy())
    signals = detector(encoder(np.stack([encoder.decode(read_encoded(file)) for file in files])))["signals"]
    threshold = float(np.median(signals[:, 0]))
    return with_parts(
        model, encoder=encoder, detector=replaced(detector, threshold=threshold), novel_scorer=twin
    )


def test_twin_networks_and_fold_backbones_are_served(image_model, files, tmp_path):
    files = files[:8]
    model = as_the_paper_has_it(image_model, files)
    served, network, encoder = Served(model.export(tmp_path)), model.network, model.network.image_encoder
    assert_portable(served.version)
    predictions = model.predict(files.tolist())
    assert_agrees(served("features", **served("extract", image_bytes=files)), predictions)

    features = encoder(np.stack([encoder.decode(read_encoded(file)) for file in files]))
    is_novel = network.observe(features)["clearance"].numpy() < 0
    assert is_novel.sum() == 4
    maps = [
        network.scorer.trained.attention(features["map"]),
        network.novel_scorer.trained.attention(features["novel_map"]),
    ]
    expected = [maps[int(novel)][row] for row, novel in enumerate(is_novel)]
    reply = served("attention", image_bytes=files)
    np.testing.assert_allclose(reply["attention"].reshape(np.shape(expected)), expected, atol=1e-5)


def random_backbone(kind):
    """Each is as wide as `tiny`, so that it fits the heads of `image_model`."""
    import keras_hub

    keras.utils.set_random_seed(0)
    if kind == "dinov2":
        return keras_hub.models.DINOV2Backbone(14, 2, 64, 2, 64, image_shape=(56, 56, 3))
    if kind == "resnet":
        return keras_hub.models.ResNetBackbone([64], [7], [64, 16], [1, 2], [1, 2], "bottleneck_block")
    if kind == "vit":
        return keras_hub.models.ViTBackbone((56, 56, 3), 14, 1, 2, 64, 32)
    images = keras.Input((56, 56, 3))
    maps = keras.layers.Conv2D(64, 3, groups=4)(keras.layers.Conv2D(8, 7, 7)(images))
    return keras.Model(images, maps)


def with_parts(model, **parts):
    return Classifier(replaced(model.network, **parts), model.classes, model.provenance)


@pytest.mark.parametrize("kind", ["dinov2", "resnet", "vit", "grouped convolution"])
def test_pretrained_kinds_of_backbone_are_portable(image_model, files, tmp_path, kind):
    encoder = port_network(random_backbone(kind), Backbone("random", "", size=56), grid=8)
    model = with_parts(image_model, encoder=replaced(encoder, depth=2 if kind in ("dinov2", "resnet") else 0))
    served = Served(model.export(tmp_path))
    assert_portable(served.version)
    assert_agrees(served(image_bytes=files[:3]), model.predict(files[:3].tolist()))


@pytest.mark.parametrize(
    "unservable",
    [
        lambda x: tf.ensure_shape(tf.numpy_function(np.abs, [x], "float32"), x.shape),
        tf.function(tf.abs, jit_compile=True),
    ],
    ids=["python", "xla"],
)
def test_a_method_that_no_server_can_run_is_refused(image_model, tmp_path, monkeypatch, unservable):
    scorer = type(image_model.network.scorer)
    embed = scorer.embed_classes
    monkeypatch.setattr(scorer, "embed_classes", lambda self, vectors: embed(self, unservable(vectors)))
    with pytest.raises(InputError, match="TF Serving cannot run"):
        image_model.export(tmp_path)
    assert not list(tmp_path.iterdir())


def table_of(path, rows, encoding=None):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["class", "length", "flies", "home", "sound"], *rows])
    return read_class_table(path, encoding)


def test_a_requests_values_are_scaled_as_a_tables_are(tmp_path):
    fitted = [
        ["a", 10, "yes", "sea", "[1, 2]"],
        ["b", 30, "no", "land", "[0, 3]"],
        ["c", 50, "no", "sea", "[4, 1]"],
    ]
    table = table_of(tmp_path / "fitted.csv", fitted)
    added = [["d", 900, "yes", "land", "[90, -1]"], ["e", "", "no", "", "[1, 1]"]]
    expected = table_of(tmp_path / "added.csv", added, table.encoding).vectors
    assert value_names(table) == ["length", "flies", "home: land", "home: sea", "sound[0]", "sound[1]"]
    values = np.float32([[900, 1, 1, 0, 90, -1], [np.nan, 0, np.nan, np.nan, 1, 1]])
    np.testing.assert_allclose(scaled(table, values), expected, rtol=1e-6)


def test_a_benchmarks_attributes_are_scaled_to_unit_length():
    encoding = attribute_encoding(["red", "blue"], np.array([[100.0, 0], [20, 50]])).to_json()
    table = replace(generated_task().classes, encoding=encoding)
    np.testing.assert_allclose(scaled(table, np.float32([[30, 40]])), [[0.6, 0.8]], rtol=1e-6)
