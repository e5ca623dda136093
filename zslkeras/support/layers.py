"""What the package's Keras classes and pipelines share."""

import inspect
from typing import Any

import keras
import numpy as np
import tensorflow as tf

serializable = keras.saving.register_keras_serializable(package="zslkeras")


class FlatConfig:
    """Saves a layer or model as its constructor's arguments, read from the attributes of the same names.

    An array argument that the layer keeps as a weight is saved as its shape; its values go with the weights.
    """

    def get_config(self) -> dict[str, Any]:
        config = keras.Layer.get_config(self)
        for name, parameter in inspect.signature(type(self).__init__).parameters.items():
            if name != "self" and parameter.kind is not parameter.VAR_KEYWORD:
                config[name] = _to_config(getattr(self, name))
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**{name: _from_config(value) for name, value in config.items()})


def _to_config(value: Any) -> Any:
    if isinstance(value, keras.Variable):
        return {"weight_shape": list(value.shape)}
    if isinstance(value, list | tuple):
        return [_to_config(item) for item in value]
    config = keras.saving.serialize_keras_object(value)
    if isinstance(value, keras.Model):
        config.pop("compile_config", None)  # A part of another model is not trained on its own.
    return config


def _from_config(value: Any) -> Any:
    if isinstance(value, dict) and "weight_shape" in value:
        return np.zeros(value["weight_shape"], "float32")
    return keras.saving.deserialize_keras_object(value)


def fixed_weight(layer: keras.Layer, values: Any) -> keras.Variable:
    """Add a weight that starts at `values` and that no optimizer moves."""
    values = np.asarray(values, "float32")
    return layer.add_weight(
        shape=values.shape, initializer=lambda shape, dtype: values, trainable=False, autocast=False
    )


def clone[AnyLayer: keras.Layer](layer: AnyLayer) -> AnyLayer:
    """A twin with the same weights, free of optimizers and of any distribution strategy."""
    twin = type(layer).from_config(layer.get_config())
    twin.set_weights(layer.get_weights())
    return twin


def prefetched(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Without tf.data's autotuner, whose ever longer sleeps can hold up the end of a pass by seconds."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(2).with_options(options)
