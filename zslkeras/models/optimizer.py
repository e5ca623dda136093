"""Adam in one pass over memory. It overrides private hooks of Keras for a measured gain: see docs/speed.md."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from zslkeras.support.layers import serializable


@serializable
class FusedAdamW(keras.optimizers.AdamW):
    """`keras.optimizers.AdamW` through TensorFlow's fused kernel, which has no `amsgrad`."""

    def _apply_weight_decay(self, variables: Sequence[keras.Variable]) -> None:
        """Left to `update_step`: Keras would put the rate's schedule in the graph again for each variable."""

    def _backend_update_step(
        self, gradients: Sequence[tf.Tensor], variables: Sequence[keras.Variable], learning_rate: tf.Tensor
    ) -> None:
        """Work out the step's scalars once, for Keras to hand to each `update_step` as its rate."""
        rate, step = keras.ops.cast(learning_rate, "float32"), keras.ops.cast(self.iterations, "float32") + 1
        super()._backend_update_step(gradients, variables, (rate, self.beta_1**step, self.beta_2**step))

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, scalars: Sequence[tf.Tensor]) -> None:
        (rate, beta1_power, beta2_power), index = scalars, self._get_variable_index(variable)
        if self.weight_decay and self._use_weight_decay(variable):
            variable.assign(variable * (1 - rate * self.weight_decay), read_value=False)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=beta1_power,
            beta2_power=beta2_power,
            lr=rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )
