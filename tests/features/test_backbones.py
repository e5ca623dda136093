import os

import keras
import numpy as np
import pytest

from zslkeras.errors import InputError
from zslkeras.features.backbones import build_encoder
from zslkeras.features.porting import port_network
from zslkeras.features.registry import BACKBONES, IMAGENET_DEVIATION, IMAGENET_MEAN, Backbone, find_backbone
from zslkeras.features.routes import build_route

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


def ported(network):
    return port_network(network, Backbone("random", "", size=56), grid=8)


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


@pytest.mark.parametrize("kind", ["dinov2", "basic_block"])
def test_every_route_gives_nearly_the_same_features(kind):
    encoder = ported(random_network(kind))
    for precision, tolerance in (("float32", 1e-5), ("bfloat16", 0.03), ("int8", 0.03)):
        features = build_route(encoder, precision).run(PIXELS)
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
    pooled = build_encoder(backbone, size=56)(PIXELS)["pooled"]
    assert relative_error(pooled, network({"images": NORMALISED})[:, 0]) < 1e-4
