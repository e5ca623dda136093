"""Presets, fetched and read by keras-hub. DINOv2 and ResNet v1 are ported into the layers of `blocks`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.config.backbones import BACKBONES, Backbone
from zslkeras.encoders import blocks
from zslkeras.encoders.dinov2 import port_dinov2
from zslkeras.encoders.encoder import ImageEncoder, plain_encoder
from zslkeras.encoders.readouts import MapReadout, TokenReadout
from zslkeras.encoders.resnet import port_resnet
from zslkeras.support.errors import InputError


def port_preset(backbone: Backbone, grid: int) -> ImageEncoder:
    import keras_hub  # Takes seconds, and only a backbone's first use needs it.

    assert backbone.preset is not None
    try:
        network = keras_hub.models.Backbone.from_preset(
            backbone.preset, image_shape=(backbone.size, backbone.size, 3)
        )
        if backbone.name not in BACKBONES:
            backbone = _with_own_normalisation(backbone)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot load the backbone {backbone.name} from {backbone.preset}: {str(error).splitlines()[0]}\n"
            "Its first use needs the network. Offline, copy the preset's files into a folder and give that "
            "as --backbone, or use --backbone tiny."
        ) from error
    return port_network(network, backbone, grid)


def _with_own_normalisation(backbone: Backbone) -> Backbone:
    """Take the mean and deviation that a preset records, in the timm or the transformers manner."""
    from huggingface_hub import hf_hub_download

    def read(name: str) -> dict[str, Any]:
        repository = backbone.name.removeprefix("hf://")
        try:
            file = (
                Path(repository, name) if repository == backbone.name else hf_hub_download(repository, name)
            )
            return json.loads(Path(file).read_text(encoding="utf-8"))
        except Exception:  # A preset need not have the file, and the hub reports that in many ways.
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
