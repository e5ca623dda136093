import numpy as np
import pytest
import tensorflow as tf

from zslkeras.encoders.blocks import ResidualBlock


@pytest.mark.parametrize("size", [1, 3])
def test_a_block_in_training_has_tensorflows_own_gradients_without_its_slow_op(size):
    rng, block = np.random.default_rng(0), ResidualBlock([[6, size, 1], [4, size, 1]], None)
    block.build((None, 5, 7, 4))
    block.set_weights([rng.normal(size=weight.shape) for weight in block.weights])
    maps = tf.constant(rng.normal(size=(2, 5, 7, 4)), "float32")

    @tf.function(autograph=False)
    def gradients(training):
        with tf.GradientTape() as tape:
            tape.watch(maps)
            loss = tf.reduce_sum(tf.sin(block(maps, training=training) / 10))
        return tape.gradient(loss, [maps, *block.trainable_variables])

    for ours, theirs in zip(gradients(True), gradients(False), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert "Conv2DBackpropInput" not in str(gradients.get_concrete_function(True).graph.as_graph_def())
