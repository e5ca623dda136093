"""A server runs many requests through one graph at once."""

import os
import subprocess

import keras
import pytest
import tensorflow as tf

from tests.encoders.test_backbones import random_network
from tests.serving import loaders
from tests.serving.conftest import SERVER_PYTHON
from zslkeras.config.backbones import Backbone
from zslkeras.encoders.presets import port_network
from zslkeras.serving.graphs import image_graphs

CALLERS = """
import runpy, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np

model = runpy.run_path(sys.argv[1])["SessionModel"](sys.argv[2])
import tensorflow as tf

rng = np.random.default_rng(0)
requests = [{"pixels": rng.integers(256, size=(n, 32, 32, 3), dtype="uint8")} for n in (2, 3, 4, 5, 18)]
alone = [model.run("pixels", request) for request in requests]
with ThreadPoolExecutor(8) as pool:
    together = pool.map(lambda request: model.run("pixels", request), 40 * requests)
    for reply, expected in zip(together, 40 * alone, strict=True):
        np.testing.assert_allclose(reply["pooled"], expected["pooled"], rtol=1e-5, equal_nan=False)

# The race is rare, so the kernels that ran are listed too.
signature, ran = model.signatures["pixels"], tf.compat.v1.RunMetadata()
options = tf.compat.v1.RunOptions(output_partition_graphs=True)
feed = {signature.inputs["pixels"].name: requests[0]["pixels"]}
model.session.run(signature.outputs["pooled"].name, feed, options, ran)
for node in (node for graph in ran.partition_graphs for node in graph.node if "Conv" in node.op):
    print(b"+".join(node.attr["fused_ops"].list.s).decode())
"""


def unported_resnet():
    images = keras.Input((32, 32, 3))
    maps = keras.layers.Conv2D(16, 4, 4, activation="relu")(images)
    for _ in range(2):
        maps = keras.layers.ReLU()(keras.layers.Conv2D(16, 3, padding="same")(maps) + maps)
    return keras.Model(images, maps)


@pytest.mark.parametrize(
    "network", [lambda: random_network("basic_block"), unported_resnet], ids=["ours", "keras"]
)
def test_concurrent_requests_to_a_resnet_get_the_answers_of_serial_ones(tmp_path, network):
    encoder = port_network(network(), Backbone("random", "", size=32), grid=8)
    _, graph = image_graphs(encoder, ["pooled"])
    holder = tf.Module()
    holder.weights = list(graph.variables)
    tf.saved_model.save(holder, str(tmp_path), {"pixels": graph})

    # oneDNN holds the race, and is off by default on some CPUs.
    environment = os.environ | {
        "TF_ENABLE_ONEDNN_OPTS": "1",
        "TF_NUM_INTEROP_THREADS": "8",
        "TF_NUM_INTRAOP_THREADS": "0",
    }
    command = [SERVER_PYTHON, "-I", "-c", CALLERS, loaders.__file__, tmp_path]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-3000:]
    fusions = done.stdout.split()
    assert "BiasAdd+Relu" in fusions
    assert not [fusion for fusion in fusions if "+Add" in fusion]
