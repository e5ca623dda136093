"""Adam in one pass over memory: with small batches, the update can cost more than the gradients."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from zslkeras.keras_support import serializable


@serializable
class FusedAdamW(keras.optimizers.AdamW):
    """`keras.optimizers.AdamW` through TensorFlow's fused kernel, which has no `amsgrad`."""

    def _apply_weight_decay(self, variables: Sequence[keras.Variable]) -> None:
        """Left to `update_step`: Keras would put the rate's schedule in the graph again for each variable."""

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        rate = keras.ops.cast(learning_rate, "float32")
        step, index = keras.ops.cast(self.iterations, "float32") + 1, self._get_variable_index(variable)
        if self.weight_decay and self._use_weight_decay(variable):
            variable.assign(variable * (1 - rate * self.weight_decay))
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )
