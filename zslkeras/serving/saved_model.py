"""Writing one version's files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from zslkeras.data.task import ClassTable
from zslkeras.network import Network
from zslkeras.serving.class_vectors import value_names
from zslkeras.serving.signatures import build_signatures
from zslkeras.serving.versions import next_version
from zslkeras.serving.warmup import write_warmup
from zslkeras.support.errors import InputError, ZslError

_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


def export(network: Network, table: ClassTable, base_path: Path, precision: str) -> Path:
    """Add the next version under a TF Serving base path, and return its folder."""
    signatures = build_signatures(network, table, precision)
    classes = {"classes": table.names, "seen": network.seen.tolist(), "class_vector": value_names(table)}
    return next_version(base_path, lambda folder: _write(folder, signatures, classes))


def _write(folder: Path, signatures: Mapping[str, Any], classes: Mapping[str, Any]) -> None:
    # Tracking the Keras model instead would store each weight twice, and those that no signature reads.
    root = tf.Module()
    root.weights = list({v.ref(): v for graph in signatures.values() for v in graph.variables}.values())
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    extra = folder / "assets.extra"
    try:
        tf.saved_model.save(root, str(folder), dict(signatures), options)
        extra.mkdir()
        write_warmup(extra / "tf_serving_warmup_requests", signatures)
    except tf.errors.OpError as error:
        raise ZslError(f"Cannot write the SavedModel: {error.message}") from error
    _refuse_unservable(folder)
    (extra / "classes.json").write_text(json.dumps(classes, ensure_ascii=False, indent=1), encoding="utf-8")


def _refuse_unservable(folder: Path) -> None:
    """A user's own method may hold what a server loads without complaint, and then cannot run."""
    graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    for node in (node for function in graph.library.function for node in function.node_def):
        if node.op in _PYTHON_OPS or node.attr["_XlaMustCompile"].b:
            raise InputError(
                "This model calls Python or XLA (tf.numpy_function, tf.py_function or jit_compile=True), "
                "which TF Serving cannot run. Use plain TensorFlow ops, or fit with --no-export."
            )
