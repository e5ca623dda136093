import subprocess
import sys

SCRIPT = """
import sys
import numpy as np
import tensorflow as tf

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import zslkeras
from tests.conftest import QUICK, generated_task

def fit(folder):
    # SGD, because Adam would hide gradients that are summed over devices and not averaged.
    settings = {**QUICK, "setnet.dropout": 0.0, "setnet.optimizer": "sgd", "setnet.decay": 0.0}
    return zslkeras.fit(generated_task(), settings=settings, out=folder, export=False, verbose=False)

one = fit(sys.argv[1] + "/one")
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    two = fit(sys.argv[1] + "/two")
kernels = [model.network.scorer.trained.project.kernel.numpy() for model in (one, zslkeras.load(two.folder))]
np.testing.assert_allclose(*kernels, atol=1e-4)
assert not np.array_equal(*kernels), "the second fit did not split its batches"
assert abs(one.report["test"]["h"] - two.report["test"]["h"]) < 3
"""


def test_two_devices_train_as_one_does(tmp_path):
    finished = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr[-3000:]
