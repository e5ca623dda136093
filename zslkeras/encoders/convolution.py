"""A convolution with a quicker gradient, for fine-tuning."""

from collections.abc import Callable

import tensorflow as tf


@tf.custom_gradient
def same_size_convolution(
    maps: tf.Tensor, kernel: tf.Tensor
) -> tuple[tf.Tensor, Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]]:
    """At stride 1, with a kernel of odd size.

    The gradient of the maps is a convolution too. On a CPU without oneDNN, TensorFlow's own op for it takes
    eight times as long.
    """

    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        turned = tf.transpose(tf.reverse(kernel, (0, 1)), (0, 1, 3, 2))
        of_kernel = tf.raw_ops.Conv2DBackpropFilter(
            input=maps, filter_sizes=kernel.shape, out_backprop=upstream, strides=[1] * 4, padding="SAME"
        )
        return tf.nn.conv2d(upstream, turned, 1, "SAME"), of_kernel

    return tf.nn.conv2d(maps, kernel, 1, "SAME"), gradients
