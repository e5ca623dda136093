"""Requests that the server runs before it takes traffic, so that no caller pays for a first run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf


def write_warmup(file: Path, signatures: Mapping[str, Any]) -> None:
    """Write a TFRecord with a `PredictionLog` for each signature."""
    with tf.io.TFRecordWriter(str(file)) as writer:
        for name, signature in signatures.items():
            specs = tf.nest.flatten(signature.structured_input_signature)
            writer.write(_prediction_log(name, {spec.name: _example(spec) for spec in specs}))


def _example(spec: tf.TensorSpec) -> tf.Tensor:
    if spec.name == "image_bytes":
        return tf.io.encode_jpeg(np.full((8, 8, 3), 128, "uint8"))[None]
    shape = [1 if length is None else length for length in spec.shape]
    return tf.fill(shape, "a class for warming up") if spec.dtype == tf.string else tf.ones(shape, spec.dtype)


def _prediction_log(signature: str, inputs: Mapping[str, tf.Tensor]) -> bytes:
    """Written by field number: tensorflow-serving-api would be a dependency for these few lines alone."""
    request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
    for name, values in inputs.items():
        tensor = tf.make_tensor_proto(values.numpy()).SerializeToString()
        request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # inputs[name]
    return _field(6, _field(1, request))  # predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field."""
    header, length = [number << 3 | 2], len(payload)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + payload
