"""The ways of running a frozen backbone, and which is fastest on the device at hand."""

import contextlib
import hashlib
import json
import os
import queue
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from zslkeras.encoders.blocks import HubBackbone, TransformerBlock
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.encoders.readouts import Features
from zslkeras.extraction.feature_rows import Batch
from zslkeras.support.files import cache_folder, written_whole
from zslkeras.support.startup import native_stderr_silenced

# Each int8 worker holds its own copy of the weights.
_MOST_WORKERS = 16


@dataclass(frozen=True)
class Runtime:
    run: Callable[[np.ndarray], Batch]
    """From uint8 pixels to features. `workers` threads may call it at once."""
    batch_size: int
    workers: int


def has_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def gpu_has_bfloat16() -> bool:
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details)


def cpu_has_bfloat16() -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.is_file() and any(flag in flags.read_text() for flag in ("avx512_bf16", "amx_bf16"))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def resolve_precision(precision: str, encoder: ImageEncoder) -> str:
    if precision != "auto":
        return precision
    # int8 is measured only for the backbones that run on our own layers.
    return "float32" if has_gpu() or isinstance(encoder.blocks[0], HubBackbone) else "int8"


def build_runtime(encoder: ImageEncoder, precision: str, stop: int | None = None) -> Runtime:
    """The runtime from pixels to features or, given `stop`, to the input of that block."""
    if precision == "int8":
        return _int8_runtime(encoder, stop)
    if precision == "bfloat16":
        encoder = encoder.copy("mixed_bfloat16")
    # On a CPU, XLA speeds a transformer up and slows a convolutional network down.
    xla = not has_gpu() and isinstance(encoder.blocks[-1], TransformerBlock)
    graph = _traced(encoder, stop, None, "uint8", xla)

    def run(pixels: np.ndarray) -> Batch:
        return {name: values.numpy() for name, values in graph(tf.constant(pixels)).items()}

    # On a CPU, small batches stay in its cache, and a second stream fills the gaps in the first.
    return Runtime(run, 64, 1) if has_gpu() else Runtime(run, 4, max(2, usable_cores() // 2))


def _traced(
    encoder: ImageEncoder, stop: int | None, batch: int | None, dtype: str, xla: bool = False
) -> tf.types.experimental.ConcreteFunction:
    def forward(pixels: tf.Tensor) -> Features:
        return encoder(pixels) if stop is None else {"input": encoder.run_until(stop, pixels)}

    pixels = tf.TensorSpec((batch, encoder.pixel_side, encoder.pixel_side, 3), dtype, "pixels")
    return tf.function(forward, autograph=False, jit_compile=xla).get_concrete_function(pixels)


def _int8_runtime(encoder: ImageEncoder, stop: int | None) -> Runtime:
    """Weights in int8, and each product's input rounded to int8 on the fly, so no sample data is needed."""
    model = _int8_model(encoder, stop)
    workers = min(usable_cores(), _MOST_WORKERS)
    idle: queue.SimpleQueue[tf.lite.Interpreter] = queue.SimpleQueue()
    with _without_chatter():
        for _ in range(workers):
            interpreter = tf.lite.Interpreter(model_content=model, num_threads=1)
            interpreter.allocate_tensors()
            idle.put(interpreter)
    source = interpreter.get_input_details()[0]["index"]
    # Conversion keeps neither the outputs' names nor their order.
    by_shape = {tuple(output["shape"][1:]): output["index"] for output in interpreter.get_output_details()}
    outputs = {name: by_shape[shape] for name, shape in encoder.output_shapes(stop).items()}

    def run(pixels: np.ndarray) -> Batch:
        interpreter = idle.get()
        try:
            results = []
            for image in pixels:
                interpreter.set_tensor(source, image[None].astype("float32"))
                interpreter.invoke()
                results.append([interpreter.get_tensor(output) for output in outputs.values()])
        finally:
            idle.put(interpreter)
        return dict(zip(outputs, map(np.concatenate, zip(*results, strict=True)), strict=True))

    return Runtime(run, 4, workers)


def _int8_model(encoder: ImageEncoder, stop: int | None) -> bytes:
    """Convert the encoder, or read the conversion from the cache, where it follows its own checksum."""
    key = hashlib.sha256(json.dumps([encoder.identity(stop), tf.__version__]).encode()).hexdigest()
    path = cache_folder() / "backbones" / f"zslkeras-{key[:20]}.int8"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    graph = _traced(encoder, stop, 1, "float32")
    # Given the variables' owner, the converter does not freeze the graph in Python, which takes gigabytes.
    owner = tf.Module()
    owner.weights = list(graph.variables)
    with _without_chatter():
        converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], owner)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        model = converter.convert()
    with contextlib.suppress(OSError), written_whole(path) as partial:
        partial.write_bytes(hashlib.sha256(model).digest() + model)
    return model


@contextlib.contextmanager
def _without_chatter() -> Iterator[None]:
    with warnings.catch_warnings(), native_stderr_silenced():
        warnings.filterwarnings("ignore", ".*tf.lite.Interpreter is deprecated")
        yield
