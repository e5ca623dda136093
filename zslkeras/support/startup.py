"""Loading TensorFlow: late, on the right backend, and without its start-up messages."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def native_stderr_silenced() -> Iterator[None]:
    """Drop what C++ code writes to stderr, unless the user asked for it with TF_CPP_MIN_LOG_LEVEL."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        yield
        return
    sys.stderr.flush()
    original, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(sink, 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
        os.close(sink)


def load_tensorflow() -> None:
    """Call this once the cheap checks have passed: the import takes seconds."""
    # Read when a GPU is first used. Otherwise TensorFlow takes all of its memory at once.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if "tensorflow" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # oneDNN is left to TensorFlow: forced on with AVX2 alone, it convolves a lone image in very slow reference code.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("NO_GCE_CHECK", "true")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with native_stderr_silenced():
        import tensorflow as tf

        tf.config.list_physical_devices()
    tf.get_logger().setLevel("ERROR")
