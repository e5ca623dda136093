"""Requests that the server runs before it takes traffic, so that no caller pays for a first run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog


def write_warmup(file: Path, signatures: Mapping[str, Any]) -> None:
    """Write a TFRecord with a `PredictionLog` for each signature that a batching server can run."""
    with tf.io.TFRecordWriter(str(file)) as writer:
        for name, signature in signatures.items():
            # Batching fails on a scalar output, and one failed warm-up keeps the whole model from loading.
            if any(output.shape.rank == 0 for output in signature.outputs):
                continue
            log = PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = name
            for spec in tf.nest.flatten(signature.structured_input_signature):
                request.inputs[spec.name].CopyFrom(tf.make_tensor_proto(_example(spec).numpy()))
            writer.write(log.SerializeToString(deterministic=True))


def _example(spec: tf.TensorSpec) -> tf.Tensor:
    if spec.name == "image_bytes":
        return tf.io.encode_jpeg(np.full((8, 8, 3), 128, "uint8"))[None]
    shape = [1 if length is None else length for length in spec.shape]
    return tf.fill(shape, "a class for warming up") if spec.dtype == tf.string else tf.ones(shape, spec.dtype)
