"""The layers that backbones run on.

Pretrained weights are ported into these, with normalisation scales folded into the neighbouring
products. That is less work for each image, and a stored model does not depend on keras-hub.
"""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from zslkeras.encoders.convolution import same_size_convolution
from zslkeras.support.layers import FlatConfig, serializable

Shape = tuple[Any, ...]

LAYER_NORM_EPSILON = 1e-6
_LEAST_GAIN = 1e-3


def standardise(tokens: tf.Tensor, gain: tf.Tensor | None = None) -> tf.Tensor:
    """Layer normalisation without its scale and offset."""
    centred = tokens - tf.reduce_mean(tokens, axis=-1, keepdims=True)
    variance = tf.reduce_mean(centred * centred, axis=-1, keepdims=True)
    # Applied last, the gain would be folded into the next kernel by the int8 converter.
    centred = centred if gain is None else centred * gain
    return centred * tf.math.rsqrt(variance + LAYER_NORM_EPSILON)


class Product(keras.Layer):
    """A dense layer, or given `size` a convolution. Unlike Keras's, it adds its bias with the op that the
    runtime fuses into the product, and pads equally on all sides, as PyTorch does."""

    gain: keras.Variable | None = None

    def __init__(
        self,
        name: str,
        inputs: int,
        outputs: int,
        size: int = 0,
        stride: int = 1,
        margin: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.size = size
        self.stride = stride
        self.margin = size // 2 if margin is None else margin
        window = (size, size) if size else ()
        self.kernel = self.add_weight(name="kernel", shape=(*window, inputs, outputs), initializer="zeros")
        self.bias = self.add_weight(name="bias", shape=(outputs,), initializer="zeros")
        self.built = True

    def call(self, values: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not self.size:
            product = tf.matmul(values, self.kernel)
        elif self.stride == 1 and training:
            product = same_size_convolution(values, tf.convert_to_tensor(self.kernel))
        elif self.stride == 1:
            product = tf.nn.conv2d(values, self.kernel, 1, "SAME")
        else:
            product = tf.nn.conv2d(_pad(values, self.margin), self.kernel, self.stride, "VALID")
        return tf.nn.bias_add(product, self.bias)


class BalancedProduct(Product):
    """A dense layer whose kernel has rows of one length, to be fed inputs multiplied by its `gain`.

    int8 rounds all inputs to one step. Without the gains, large inputs that barely count would set that step.
    """

    def __init__(self, name: str, inputs: int, outputs: int, **kwargs: Any) -> None:
        super().__init__(name, inputs, outputs, **kwargs)
        self.gain = self.add_weight(
            name="gain", shape=(inputs,), initializer="ones", trainable=False, autocast=False
        )

    def balance(self, kernel: np.ndarray, bias: np.ndarray) -> None:
        lengths = np.linalg.norm(kernel, axis=1)
        gain = np.maximum(lengths / np.median(lengths), _LEAST_GAIN)
        self.set_weights([kernel / gain[:, None], bias, gain])


def _pad(maps: tf.Tensor, margin: int) -> tf.Tensor:
    return tf.pad(maps, [[0, 0], [margin, margin], [margin, margin], [0, 0]]) if margin else maps


def _as_matrix(tokens: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tokens, (-1, tokens.shape[-1]))


def _strided(shape: Shape, stride: int, channels: int) -> Shape:
    return (shape[0], math.ceil(shape[1] / stride), math.ceil(shape[2] / stride), channels)


@serializable
class PatchTokens(FlatConfig, keras.Layer):
    """Images to one token for each patch. There is no class token, whose attention a close-up would follow."""

    def __init__(self, width: int, patch: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.patch = patch

    def build(self, input_shape: Shape) -> None:
        self.projection = Product(
            "projection", 3, self.width, self.patch, self.patch, margin=0, dtype=self.dtype_policy
        )
        self.positions = self.add_weight(
            name="positions", shape=self.compute_output_shape(input_shape)[1:], initializer="zeros"
        )

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], (input_shape[1] // self.patch) ** 2, self.width)

    def call(self, images: tf.Tensor) -> tf.Tensor:
        patches = tf.reshape(self.projection(images), (-1, *self.positions.shape))
        return tf.cast(patches + self.positions, "float32")


@serializable
class PatchEmbedding(PatchTokens):
    """Images to tokens: the class token, then one for each patch. Row 0 of `positions` holds that token too."""

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], 1 + (input_shape[1] // self.patch) ** 2, self.width)

    def call(self, images: tf.Tensor, positions: tf.Tensor | None = None) -> tf.Tensor:
        """Images of another size than it was built for need `positions` of their own."""
        positions = self.positions if positions is None else positions
        patches = tf.reshape(self.projection(images), (-1, positions.shape[0] - 1, self.width))
        return tf.cast(tf.pad(patches, [[0, 0], [1, 0], [0, 0]]) + positions, "float32")


@serializable
class TransformerBlock(FlatConfig, keras.Layer):
    """Self-attention and a two-layer perceptron. The residual stream stays float32 under any policy."""

    _after_norm: type[Product] = Product

    def __init__(self, heads: int, hidden: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.heads = heads
        self.hidden = hidden

    def build(self, input_shape: Shape) -> None:
        width = input_shape[-1]
        self.query_key_value = self._after_norm("query_key_value", width, 3 * width, dtype=self.dtype_policy)
        self.merge = Product("merge", width, width, dtype=self.dtype_policy)
        self.expand = self._after_norm("expand", width, self.hidden, dtype=self.dtype_policy)
        self.contract = Product("contract", self.hidden, width, dtype=self.dtype_policy)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        tokens += self.attention(tokens)[0]
        return tokens + self.perceptron(tokens)

    def attention(self, tokens: tf.Tensor, class_token_only: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """What attention adds to each token, and its weights: `[images, heads, from, to]`."""
        _, length, width = tokens.shape
        inputs = standardise(tokens, self.query_key_value.gain)
        # Plain matrices let the runtime fuse each product with its bias and activation.
        query, key, value = (
            tf.transpose(tf.reshape(part, (-1, length, self.heads, width // self.heads)), (0, 2, 1, 3))
            for part in tf.split(self.query_key_value(_as_matrix(inputs)), 3, axis=1)
        )
        query = query[:, :, :1] if class_token_only else query
        weights = tf.nn.softmax(tf.matmul(query, key, transpose_b=True))
        added = self.merge(tf.reshape(tf.transpose(weights @ value, (0, 2, 1, 3)), (-1, width)))
        return tf.reshape(tf.cast(added, "float32"), (-1, weights.shape[2], width)), weights

    def perceptron(self, tokens: tf.Tensor) -> tf.Tensor:
        """What the perceptron adds to each token."""
        added = self.contract(self.activate(self.expand(_as_matrix(standardise(tokens, self.expand.gain)))))
        return tf.reshape(tf.cast(added, "float32"), (-1, *tokens.shape[1:]))

    def activate(self, values: tf.Tensor) -> tf.Tensor:
        return tf.nn.gelu(values)


@serializable
class TanhTransformerBlock(TransformerBlock):
    """SigLIP's block. Its GELU is the tanh approximation, and its norms' scales are too uneven to fold whole."""

    _after_norm = BalancedProduct

    def activate(self, values: tf.Tensor) -> tf.Tensor:
        return tf.nn.gelu(values, approximate=True)


@serializable
class ResNetStem(FlatConfig, keras.Layer):
    def __init__(self, filters: int, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.size = size
        self.kernel = self.add_weight(name="kernel", shape=(size, size, 3, filters), initializer="zeros")
        self.bias = self.add_weight(name="bias", shape=(filters,), initializer="zeros")
        self.built = True

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return _strided(input_shape, 4, self.filters)

    def call(self, images: tf.Tensor) -> tf.Tensor:
        # The int8 kernels are slow on three channels, so each 2x2 pixels become twelve, in the weights too.
        spare, margin = self.size % 2, self.size // 2
        kernel = tf.pad(tf.transpose(self.kernel, (3, 0, 1, 2)), [[0, 0], [0, spare], [0, spare], [0, 0]])
        kernel = tf.transpose(tf.nn.space_to_depth(kernel, 2), (1, 2, 3, 0))
        margins = [margin, margin + spare - (images.shape[1] + spare) % 2]
        images = tf.nn.space_to_depth(tf.pad(images, [[0, 0], margins, margins, [0, 0]]), 2)
        maps = tf.nn.bias_add(tf.nn.conv2d(images, kernel, 1, "VALID"), self.bias)
        return tf.nn.max_pool2d(_pad(tf.nn.relu(maps), 1), 3, 2, "VALID")


@serializable
class ResidualBlock(FlatConfig, keras.Layer):
    """A ResNet block. `convs` and `projection` give (filters, size, stride) for each convolution."""

    def __init__(self, convs: list[list[int]], projection: list[int] | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.convs = convs
        self.projection = projection

    def build(self, input_shape: Shape) -> None:
        channels = [input_shape[-1], *(conv[0] for conv in self.convs[:-1])]
        policy = self.dtype_policy
        self.chain = [
            Product(f"chain.{i}", channels[i], *conv, dtype=policy) for i, conv in enumerate(self.convs)
        ]
        self.shortcut = (
            Product("shortcut", channels[0], *self.projection, dtype=policy) if self.projection else None
        )

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return _strided(input_shape, math.prod(conv[2] for conv in self.convs), self.convs[-1][0])

    def call(self, maps: tf.Tensor) -> tf.Tensor:
        residual = maps
        for conv in self.chain[:-1]:
            residual = tf.nn.relu(conv(residual))
        return tf.nn.relu(self.chain[-1](residual) + (self.shortcut(maps) if self.shortcut else maps))


@serializable
class ConvBlock(FlatConfig, keras.Layer):
    """A stage of the `tiny` backbone, which trains from scratch."""

    def __init__(self, filters: int, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.stride = stride
        self.conv = layers.Conv2D(
            filters, 3, stride, padding="same", use_bias=False, dtype=self.dtype_policy, name="conv"
        )
        self.norm = layers.BatchNormalization(momentum=0.9, dtype=self.dtype_policy, name="norm")

    def build(self, input_shape: Shape) -> None:
        self.conv.build(input_shape)
        self.norm.build(self.compute_output_shape(input_shape))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return _strided(input_shape, self.stride, self.filters)

    def call(self, maps: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.nn.relu(self.norm(self.conv(maps), training=training))


@serializable
class HubBackbone(FlatConfig, keras.Layer):
    """Any other keras-hub image backbone, run as it comes."""

    def __init__(self, backbone: keras.Model, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.backbone = backbone
        self.built = True

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], *self(tf.zeros((1, *input_shape[1:]))).shape[1:])

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        inputs = (
            dict.fromkeys(self.backbone.input, images) if isinstance(self.backbone.input, dict) else images
        )
        return self.backbone(inputs, training=training)
