"""Pretrained weights, fetched and read by keras-hub, ported into the layers of `blocks`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zslkeras.config.backbones import BACKBONES, Backbone
from zslkeras.encoders import blocks
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.encoders.readouts import MapReadout, TokenReadout
from zslkeras.support.errors import InputError


def assemble(backbone: Backbone, layers: list[keras.Layer], readout: keras.Layer) -> ImageEncoder:
    preprocessing = (backbone.size, backbone.interpolation, backbone.mean, backbone.deviation)
    return ImageEncoder(backbone.name, layers, readout, *preprocessing)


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
        return _port_dinov2(network, backbone, grid)
    if (
        kind == "ResNetBackbone"
        and config["block_type"] in ("basic_block", "bottleneck_block")
        and len(config["input_conv_filters"]) == 1
        and not config["use_pre_activation"]
    ):
        return _port_resnet(network, backbone, grid)
    block = blocks.HubBackbone(network)
    rank = len(block(tf.zeros((1, backbone.size, backbone.size, 3))).shape)
    return assemble(backbone, [block], TokenReadout(grid, False) if rank == 3 else MapReadout(grid, False))


def _port_dinov2(network: keras.Model, backbone: Backbone, grid: int) -> ImageEncoder:
    width, source = network.hidden_dim, network.embeddings
    embedding = blocks.PatchEmbedding(width, network.patch_size)
    stack = [
        blocks.TransformerBlock(network.num_heads, network.intermediate_dim) for _ in network.encoder.layers
    ]
    encoder = assemble(backbone, [embedding, *stack], TokenReadout(grid, normalise=True))

    positions = source.interpolated_position_embeddings.numpy()[0]
    positions[0] += source.cls_token.numpy()[0, 0]
    embedding.positions.assign(positions)
    embedding.projection.set_weights(source.patch_embeddings.projection.get_weights())
    encoder.readout.set_weights(network.layernorm.get_weights())

    def matrix(dense: keras.Layer, inputs: int, scale: Any = 1) -> list[np.ndarray]:
        kernel, bias = dense.get_weights()
        return [kernel.reshape(inputs, -1) * scale, bias.ravel() * scale]

    def after(norm: keras.Layer, kernel: np.ndarray, bias: np.ndarray) -> list[np.ndarray]:
        scale, offset = norm.get_weights()
        return [scale[:, None] * kernel, bias + offset @ kernel]

    for block, layer in zip(stack, network.encoder.layers, strict=True):
        attention = layer.attention.attention
        query = matrix(attention.query_dense, width, (width // network.num_heads) ** -0.5)
        parts = zip(
            query, matrix(attention.key_dense, width), matrix(attention.value_dense, width), strict=True
        )
        block.query_key_value.set_weights(after(layer.norm1, *(np.concatenate(part, -1) for part in parts)))
        block.merge.set_weights(matrix(attention.output_dense, width, layer.layer_scale1.lambda1.numpy()))
        block.expand.set_weights(after(layer.norm2, *layer.mlp.fc1.get_weights()))
        block.contract.set_weights(matrix(layer.mlp.fc2, block.hidden, layer.layer_scale2.lambda1.numpy()))
    return encoder


def _port_resnet(network: keras.Model, backbone: Backbone, grid: int) -> ImageEncoder:
    by_name = {layer.name: layer for layer in network.layers}

    def shape(unit: str) -> list[int]:
        conv = by_name[f"{unit}_conv"]
        return [conv.filters, conv.kernel_size[0], conv.strides[0]]

    def numbered(pattern: str, suffix: str, start: int = 0) -> Iterator[str]:
        for number in count(start):
            if pattern.format(number) + suffix not in by_name:
                return
            yield pattern.format(number)

    stem = blocks.ResNetStem(*shape("conv1")[:2])
    named = {}
    for stack in numbered("stack{}", "_block0_out"):
        for name in numbered(stack + "_block{}", "_out"):
            units = list(numbered(name + "_{}", "_conv", start=1))
            projection = shape(f"{name}_0") if f"{name}_0_conv" in by_name else None
            named[name] = blocks.ResidualBlock([shape(unit) for unit in units], projection)
    encoder = assemble(backbone, [stem, *named.values()], MapReadout(grid, root=True))

    targets = {"conv1": stem.conv}
    for name, block in named.items():
        targets |= {f"{name}_{i}": conv for i, conv in enumerate([block.shortcut, *block.chain]) if conv}
    for unit, target in targets.items():
        norm = by_name[f"{unit}_bn"]
        scale, offset, mean, variance = norm.get_weights()
        gain = scale / np.sqrt(variance + norm.epsilon)
        target.set_weights([by_name[f"{unit}_conv"].get_weights()[0] * gain, offset - mean * gain])
    return encoder
