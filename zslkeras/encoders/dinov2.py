"""DINOv2's weights, with normalisation scales folded into the neighbouring products."""

from typing import Any

import keras
import numpy as np

from zslkeras.config.backbones import Backbone
from zslkeras.encoders import blocks
from zslkeras.encoders.encoder import ImageEncoder, plain_encoder
from zslkeras.encoders.readouts import TokenReadout


def port_dinov2(network: keras.Model, backbone: Backbone, grid: int) -> ImageEncoder:
    width, source = network.hidden_dim, network.embeddings
    embedding = blocks.PatchEmbedding(width, network.patch_size)
    stack = [
        blocks.TransformerBlock(network.num_heads, network.intermediate_dim) for _ in network.encoder.layers
    ]
    encoder = plain_encoder(backbone, [embedding, *stack], TokenReadout(grid, normalise=True))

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
