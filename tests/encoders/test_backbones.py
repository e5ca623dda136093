import os

import keras
import numpy as np
import pytest
import scipy.stats

from zslkeras.config.backbones import BACKBONES, IMAGENET_DEVIATION, IMAGENET_MEAN, Backbone, find_backbone
from zslkeras.encoders.building import build_encoder
from zslkeras.encoders.presets import port_network
from zslkeras.extraction.runtimes import build_runtime
from zslkeras.support.errors import InputError
from zslkeras.support.layers import replaced

PIXELS = np.random.default_rng(0).integers(256, size=(3, 56, 56, 3)).astype("uint8")
NORMALISED = np.float32((PIXELS / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION)


def random_network(kind):
    import keras_hub

    keras.utils.set_random_seed(0)
    if kind == "dinov2":
        network = keras_hub.models.DINOV2Backbone(14, 2, 32, 2, 64, image_shape=(56, 56, 3))
    elif kind == "vit":
        network = keras_hub.models.ViTBackbone((56, 56, 3), 14, 1, 2, 16, 32)
    else:
        # The depths are ResNet-101's where the blocks are bottlenecks.
        depths = [3, 4, 23, 3] if kind == "bottleneck_block" else [2, 2]
        network = keras_hub.models.ResNetBackbone(
            [64], [7], [64, 8, 8, 8][: len(depths)], depths, [1, 2, 2, 2][: len(depths)], kind
        )
    rng = np.random.default_rng(0)
    for weight in network.weights:
        if len(weight.shape) == 1 or "bias" in weight.name or "token" in weight.name:
            weight.assign(0.6 * weight + rng.uniform(0, 0.1, weight.shape))
    return network


def ported(network, depth=0):
    encoder = port_network(network, Backbone("random", "", size=56), grid=8)
    return replaced(encoder, depth=depth)


def relative_error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def test_a_ported_dinov2_gives_the_tokens_of_keras_hub():
    network = random_network("dinov2")
    tokens, features = network({"images": NORMALISED}).numpy(), ported(network)(PIXELS)
    assert relative_error(features["pooled"], tokens[:, 0]) < 1e-5
    assert relative_error(features["map"], tokens[:, 1:]) < 1e-5


@pytest.mark.parametrize("blocks", ["basic_block", "bottleneck_block"])
def test_a_ported_resnet_gives_the_root_of_the_map_of_keras_hub(blocks):
    network = random_network(blocks)
    maps, features = network(NORMALISED).numpy(), ported(network)(PIXELS)
    assert relative_error(features["map"] ** 2 - 1e-4, maps.reshape(features["map"].shape)) < 1e-4
    assert relative_error(features["pooled"] ** 2 - 1e-4, maps.mean(axis=(1, 2))) < 1e-4


def test_a_resnet_reads_an_odd_size_as_keras_hub_does():
    network = random_network("basic_block")
    features = port_network(network, Backbone("random", "", size=55), grid=8)(PIXELS[:, :55, :55])
    expected = network(NORMALISED[:, :55, :55]).numpy().mean(axis=(1, 2))
    assert relative_error(features["pooled"] ** 2 - 1e-4, expected) < 1e-4


def standardised(values):
    values = np.asarray(values)
    return (values - values.mean(-1, keepdims=True)) / values.std(-1, keepdims=True)


def test_a_transformer_is_pooled_from_what_its_class_token_attends_to():
    network = random_network("dinov2")
    first, last = network.encoder.layers
    embedded = network.embeddings(NORMALISED)
    between = first(embedded)
    early, late = (
        layer.layer_scale1(layer.attention(layer.norm1(tokens)))[:, 0]
        for layer, tokens in ((first, embedded), (last, between))
    )
    features = ported(network, depth=2)(PIXELS)
    assert (
        relative_error(features["pooled"], standardised(embedded[:, 0] + early) + standardised(late)) < 1e-3
    )
    assert relative_error(features["map"], standardised(between)[:, 1:]) < 1e-3


def test_a_resnet_is_pooled_from_each_block_of_its_last_stage():
    network = random_network("basic_block")
    outputs = [network.get_layer(f"stack1_block{block}_out").output for block in (0, 1)]
    maps = np.float64(keras.Model(network.input, outputs)(NORMALISED)).reshape(2, 3, 49, -1)
    features = ported(network, depth=2)(PIXELS)
    cubic_means = scipy.stats.pmean(maps, 3, axis=2)
    assert relative_error(features["pooled"], np.sqrt(cubic_means + 1e-4).mean(axis=0)) < 0.01
    assert relative_error(features["map"], np.sqrt(maps + 1e-4).mean(axis=0)) < 1e-4


@pytest.mark.parametrize(("kind", "usual"), [("dinov2", 2), ("basic_block", 2), ("vit", 0)])
def test_no_more_blocks_are_pooled_than_have_one_shape(kind, usual, tmp_path):
    random_network(kind).save_to_preset(tmp_path)
    backbone = find_backbone(str(tmp_path))
    assert build_encoder(backbone, size=56).depth == usual
    with pytest.raises(InputError, match=rf"features.depth may be {usual} at most"):
        build_encoder(backbone, size=56, depth=usual + 1)


def test_a_depth_that_cannot_be_pooled_is_refused_rather_than_lowered(tmp_path):
    random_network("dinov2").save_to_preset(tmp_path)
    with pytest.raises(InputError, match=r"may be 1 at most for thaw.blocks=1"):
        build_encoder(find_backbone(str(tmp_path)), size=56, depth=2, thawed=1)
    with pytest.raises(InputError, match=r"may be 0 at most for tiny"):
        build_encoder(BACKBONES["tiny"], depth=1)


@pytest.mark.parametrize("kind", ["dinov2", "basic_block"])
def test_every_route_gives_nearly_the_same_features(kind):
    encoder = ported(random_network(kind), depth=2)
    for precision, tolerance in (("float32", 1e-5), ("bfloat16", 0.03), ("int8", 0.03)):
        features = build_runtime(encoder, precision).run(PIXELS)
        for name, expected in encoder(PIXELS).items():
            assert relative_error(features[name], expected) < tolerance, (precision, name)


def test_any_preset_folder_serves_as_a_backbone(tmp_path):
    network = random_network("vit")
    network.save_to_preset(tmp_path)
    for _ in ("ported", "read from the cache"):
        encoder = build_encoder(find_backbone(str(tmp_path)), size=56)
        assert relative_error(encoder(PIXELS)["pooled"], network(NORMALISED)[:, 0]) < 1e-5


def test_without_the_network_the_message_says_what_to_do(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", os.environ["ZSLKERAS_CACHE"])
    with pytest.raises(InputError, match=r"(?s)resnet101.*needs the network"):
        build_encoder(BACKBONES["resnet101"])


@pytest.mark.pretrained
def test_the_real_dinov2_is_ported_exactly():
    import keras_hub

    backbone = BACKBONES["dinov2-small"]
    network = keras_hub.models.Backbone.from_preset(backbone.preset, image_shape=(56, 56, 3))
    pooled = build_encoder(backbone, size=56, depth=0)(PIXELS)["pooled"]
    assert relative_error(pooled, network({"images": NORMALISED})[:, 0]) < 1e-4
