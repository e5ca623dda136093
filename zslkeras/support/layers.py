"""What the package's Keras classes and pipelines share."""

import inspect
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

serializable = keras.saving.register_keras_serializable(package="zslkeras")


def arguments_of(part: object) -> dict[str, Any]:
    """Its constructor's arguments, read from the attributes of the same names."""
    _, *parameters = inspect.signature(type(part).__init__).parameters.values()
    return {each.name: getattr(part, each.name) for each in parameters if each.kind is not each.VAR_KEYWORD}


def keep_arguments(layer: keras.Layer, arguments: Mapping[str, Any]) -> None:
    """Given a constructor's `locals()`, make an attribute of each argument that has none yet."""
    for name, value in arguments.items():
        if name not in ("self", "kwargs", "__class__", *vars(layer)):
            setattr(layer, name, value)


class FlatConfig:
    """Saves a layer or model as `arguments_of` gives it.

    An array argument that the layer keeps as a weight is saved as its shape; its values go with the weights.
    """

    def get_config(self) -> dict[str, Any]:
        own = {name: to_config(value) for name, value in arguments_of(self).items()}
        return keras.Layer.get_config(self) | own

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**{name: _from_config(value) for name, value in config.items()})


def to_config(value: Any) -> Any:
    if isinstance(value, keras.Variable):
        return {"weight_shape": list(value.shape)}
    if isinstance(value, list | tuple):
        return [to_config(item) for item in value]
    config = keras.saving.serialize_keras_object(value)
    if isinstance(value, keras.Model):
        config.pop("compile_config", None)  # A part of another model is not trained on its own.
    return config


def _from_config(value: Any) -> Any:
    if isinstance(value, dict) and "weight_shape" in value:
        return np.zeros(value["weight_shape"], "float32")
    return keras.saving.deserialize_keras_object(value)


def fixed_weight(layer: keras.Layer, name: str, values: Any) -> keras.Variable:
    """Add a weight that starts at `values` and that no optimizer moves. It is stored under `name`."""
    values = np.asarray(values, "float32")
    return layer.add_weight(
        values.shape, lambda shape, dtype: values, trainable=False, autocast=False, name=name
    )


def clone[Part: keras.Layer](layer: Part, **changes: Any) -> Part:
    """A twin with weights of its own, free of optimizers and of any distribution strategy."""
    twin = type(layer).from_config(layer.get_config() | changes)
    twin.set_weights(layer.get_weights())
    return twin


def replaced[Part: keras.Layer](layer: Part, **changes: Any) -> Part:
    """A twin that shares its parts. It suits a layer whose own weights are all arguments."""
    return type(layer)(**arguments_of(layer) | changes)


def prefetched(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Without tf.data's autotuner, whose ever longer sleeps can hold up the end of a pass by seconds."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(2).with_options(options)
