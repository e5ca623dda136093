"""ResNet v1's weights, with batch normalisation folded into the convolutions."""

from collections.abc import Iterator
from itertools import count

import keras
import numpy as np

from zslkeras.config.backbones import Backbone
from zslkeras.encoders import blocks
from zslkeras.encoders.encoder import ImageEncoder, plain_encoder
from zslkeras.encoders.readouts import MapReadout


def port_resnet(network: keras.Model, backbone: Backbone, grid: int) -> ImageEncoder:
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
    encoder = plain_encoder(backbone, [stem, *named.values()], MapReadout(grid, root=True))

    targets = {"conv1": stem}
    for name, block in named.items():
        targets |= {f"{name}_{i}": conv for i, conv in enumerate([block.shortcut, *block.chain]) if conv}
    for unit, target in targets.items():
        norm = by_name[f"{unit}_bn"]
        scale, offset, mean, variance = norm.get_weights()
        gain = scale / np.sqrt(variance + norm.epsilon)
        target.set_weights([by_name[f"{unit}_conv"].get_weights()[0] * gain, offset - mean * gain])
    return encoder
