"""Presets, read by keras-hub. DINOv2 and ResNet v1 are ported into the layers of `blocks`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.config.backbones import BACKBONES, Backbone
from zslkeras.encoders import blocks
from zslkeras.encoders.dinov2 import port_dinov2
from zslkeras.encoders.encoder import ImageEncoder, plain_encoder
from zslkeras.encoders.hub import backbone_file, fetch_preset
from zslkeras.encoders.readouts import MapReadout, TokenReadout
from zslkeras.encoders.resnet import port_resnet
from zslkeras.support.errors import InputError
from zslkeras.support.progress import Progress


def port_preset(backbone: Backbone, grid: int, progress: Progress) -> ImageEncoder:
    config = backbone_file(backbone, "config.json", progress)
    import keras_hub  # Takes seconds, and only a backbone's first use needs it.

    folder, shape = config.parent, (backbone.size, backbone.size, 3)
    load = partial(keras_hub.models.Backbone.from_preset, str(folder), image_shape=shape)
    with _refusing(
        backbone, "keras-hub cannot read its architecture as one for images. Choose another model"
    ):
        load(load_weights=False)
    if str(backbone.preset).startswith("hf://"):
        fetch_preset(backbone, config, progress)
    with _refusing(backbone, f"its weights in {folder} are missing or damaged. Fetch them again"):
        network = load()
    if backbone.name not in BACKBONES:
        backbone = _with_own_normalisation(backbone, folder)
    return port_network(network, backbone, grid)


@contextmanager
def _refusing(backbone: Backbone, problem: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each converter, and each reader of weights, has errors of its own.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load the backbone {backbone.name}: {problem}. ({reason})") from error


def _with_own_normalisation(backbone: Backbone, folder: Path) -> Backbone:
    """Take the mean and deviation that a preset records, in the timm or the transformers manner."""

    def read(name: str) -> dict[str, Any]:
        try:
            return json.loads((folder / name).read_bytes())
        except OSError, ValueError:
            return {}

    recorded = read("config.json").get("pretrained_cfg") or {
        key.removeprefix("image_"): value for key, value in read("preprocessor_config.json").items()
    }
    converter = read("image_converter.json").get("config", {})
    if converter.get("scale") is not None:
        deviation = 1 / (255 * np.broadcast_to(converter["scale"], 3))
        recorded = {"std": deviation.tolist(), "mean": (-deviation * (converter.get("offset") or 0)).tolist()}
    return replace(
        backbone,
        mean=tuple(recorded.get("mean", backbone.mean)),
        deviation=tuple(recorded.get("std", backbone.deviation)),
    )


def port_network(network: keras.Model, backbone: Backbone, grid: int) -> ImageEncoder:
    config, kind = network.get_config(), type(network).__name__
    if kind == "DINOV2Backbone" and not (config["num_register_tokens"] or config["use_swiglu_ffn"]):
        if backbone.size % network.patch_size:
            raise InputError(f"features.size must be a multiple of {network.patch_size} for {backbone.name}.")
        return port_dinov2(network, backbone, grid)
    if (
        kind == "ResNetBackbone"
        and config["block_type"] in ("basic_block", "bottleneck_block")
        and len(config["input_conv_filters"]) == 1
        and not config["use_pre_activation"]
    ):
        return port_resnet(network, backbone, grid)
    block = blocks.HubBackbone(network)
    rank = len(block(tf.zeros((1, backbone.size, backbone.size, 3))).shape)
    return plain_encoder(
        backbone, [block], TokenReadout(grid, False) if rank == 3 else MapReadout(grid, False)
    )
