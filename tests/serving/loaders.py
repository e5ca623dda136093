"""Run requests as TF Serving does, in a process that has imported nothing of zslkeras or Keras.

`python loaders.py session|c_api` reads a pickled list of (version folder, signature, inputs) from stdin, and
writes a pickled list of replies to stdout: the outputs by name, or an error's text.
"""

import ctypes
import functools
import importlib.util
import pickle
import sys
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np


class SessionModel:
    """The graph and SignatureDefs that a server reads, not the object graph of `tf.saved_model.load`."""

    def __init__(self, folder):
        sys.modules.setdefault("keras", None)  # Importing TensorFlow would otherwise import it.
        import tensorflow as tf

        self.error = tf.errors.InvalidArgumentError
        self.session = tf.compat.v1.Session(graph=tf.Graph())
        with self.session.graph.as_default():
            self.signatures = tf.compat.v1.saved_model.load(self.session, ["serve"], folder).signature_def

    def run(self, name, inputs):
        signature = self.signatures[name]
        assert set(inputs) == set(signature.inputs), set(signature.inputs)
        fetches = {key: tensor.name for key, tensor in signature.outputs.items()}
        try:
            return self.session.run(fetches, {signature.inputs[key].name: x for key, x in inputs.items()})
        except self.error as error:
            return error.message


class Port(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


DTYPES = {1: "float32", 4: "uint8", 7: "object", 10: "bool"}
STRING_BYTES = 24
WHEEL = Path(importlib.util.find_spec("tensorflow").origin).parent


@functools.cache
def library():
    ctypes.CDLL(str(WHEEL / "libtensorflow_framework.so.2"), ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(str(WHEEL / "libtensorflow_cc.so.2"))


def call(name, *arguments, returns=c_void_p):
    function = getattr(library(), f"TF_{name}")
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


class CModel:
    """The server's own C++ loader, through the wheel's C API. TensorFlow's Python is not imported.

    Without it there are no protobuf classes, so `signatures` gives each one's (inputs, outputs) tensor names.
    """

    def __init__(self, folder, signatures):
        self.signatures, self.status, self.graph = signatures, call("NewStatus"), call("NewGraph")
        options, tags = call("NewSessionOptions"), (c_char_p * 1)(b"serve")
        self.session = call(
            "LoadSessionFromSavedModel",
            options,
            None,
            folder.encode(),
            tags,
            1,
            self.graph,
            None,
            self.status,
        )
        assert not self.problem(), self.problem()

    def problem(self):
        return call("Message", self.status, returns=c_char_p).decode()

    def ports(self, tensor_names):
        places = [name.split(":") for name in tensor_names]
        ports = [Port(call("GraphOperationByName", self.graph, op.encode()), int(i)) for op, i in places]
        return (Port * len(ports))(*ports)

    def run(self, name, inputs):
        sources, targets = self.signatures[name]
        fed = (c_void_p * len(sources))(*(to_tensor(inputs[key]) for key in sources))
        fetched = (c_void_p * len(targets))()
        feeds = (self.ports(sources.values()), fed, len(fed))
        fetches = (self.ports(targets.values()), fetched, len(fetched))
        call("SessionRun", self.session, None, *feeds, *fetches, None, 0, None, self.status)
        return self.problem() or {key: to_array(c_void_p(x)) for key, x in zip(targets, fetched, strict=True)}


def to_tensor(array):
    code = next(code for code, dtype in DTYPES.items() if array.dtype == dtype)
    size = array.size * STRING_BYTES if array.dtype == object else array.nbytes
    tensor = call("AllocateTensor", code, (c_int64 * array.ndim)(*array.shape), array.ndim, c_size_t(size))
    data = call("TensorData", tensor).value
    if array.dtype != object:
        ctypes.memmove(data, array.tobytes(), size)
        return tensor
    for index, text in enumerate(array.flat):
        string = c_void_p(data + index * STRING_BYTES)
        call("StringInit", string)
        call("StringCopy", string, text, c_size_t(len(text)))
    return tensor


def to_array(tensor):
    shape = [call("Dim", tensor, i, returns=c_int64) for i in range(call("NumDims", tensor, returns=c_int))]
    dtype, data = DTYPES[call("TensorType", tensor, returns=c_int)], call("TensorData", tensor)
    size = call("TensorByteSize", tensor, returns=c_size_t)
    if dtype != "object":
        return np.frombuffer(ctypes.string_at(data, size), dtype).reshape(shape)
    strings = [c_void_p(data.value + offset) for offset in range(0, size, STRING_BYTES)]
    texts = [
        ctypes.string_at(call("StringGetDataPointer", x), call("StringGetSize", x, returns=c_size_t))
        for x in strings
    ]
    return np.array(texts, object).reshape(shape)


if __name__ == "__main__":
    requests, tensor_names = pickle.load(sys.stdin.buffer)
    if sys.argv[1] == "session":
        models = {folder: SessionModel(folder) for folder in tensor_names}
    else:
        models = {folder: CModel(folder, names) for folder, names in tensor_names.items()}
    replies = [models[folder].run(signature, inputs) for folder, signature, inputs in requests]
    assert not any(sys.modules.get(name) for name in ("zslkeras", "keras", "keras_hub"))
    pickle.dump(replies, sys.stdout.buffer)
