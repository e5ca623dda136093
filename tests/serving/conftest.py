import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tests.serving import loaders

LOADERS = [
    "session",
    pytest.param("c_api", marks=pytest.mark.skipif(sys.platform != "linux", reason="Linux only")),
]
TOLERANCE = 1e-3
SERVER_PYTHON = os.environ.get("ZSLKERAS_SERVER_PYTHON", sys.executable)
"""Point this at a Python with the server's own, older TensorFlow to have the fresh processes run on that."""

# Core ops, all known to TensorFlow 2.20. Check a new one against it: see SERVER_PYTHON.
_OPS = """
    Abs Add AddV2 All Any Assert AssignVariableOp AvgPool BatchMatMulV2 BiasAdd Case Cast CheckNumerics
    ConcatV2 Const Conv2D DecodeBmp DecodeCompressed DecodeGif DecodeJpeg DecodePaddedRaw DecodePng DecodeRaw
    DisableCopyOnRead Einsum EnsureShape Equal Erf Erfc Exp ExpandDims ExtractJpegShape Fill Floor FloorDiv
    FloorMod GatherV2 Greater GreaterEqual Identity If IsNan Less LessEqual Log LogSoftmax LogicalAnd
    LogicalNot LogicalOr MatMul Max MaxPool Maximum Mean MergeV2Checkpoints Min Minimum Mul Neg NoOp Pack Pad
    PadV2 PartitionedCall Placeholder Pow Prod Range Rank ReadVariableOp RealDiv Relu Reshape RestoreV2 Round
    Rsqrt SaveV2 ScaleAndTranslate Select SelectV2 Shape ShardedFilename Size Softmax SpaceToDepth Split Sqrt
    Square Squeeze StatefulPartitionedCall StatelessCase StatelessIf StatelessWhile StaticRegexFullMatch
    StaticRegexReplace StopGradient StridedSlice StringJoin StringLength StringSplitV2 Sub Substr Sum Tanh
    TensorListConcatV2 TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem
    TensorListStack Tile TopKV2 Transpose Unique Unpack VarHandleOp While ZerosLike
"""
ALLOWED_OPS = set(_OPS.split())


def meta_graph(version):
    return SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]


def nodes(version):
    graph = meta_graph(version).graph_def
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


def assert_portable(version, precision="float32"):
    found = nodes(version)
    assert {node.op for node in found} <= ALLOWED_OPS
    assert not any(node.attr["_XlaMustCompile"].b for node in found)
    assert all(node.device == "" or "CPU" in node.device for node in found)
    assert any("DT_BFLOAT16" in str(node.attr["T"]) for node in found) == (precision == "bfloat16")


def strings(values):
    return np.array([value.encode() if isinstance(value, str) else value for value in values], object)


def in_fresh_process(loader, requests):
    """The replies to a list of (version, signature, inputs)."""
    tensor_names = {
        str(version): {
            name: [{key: x.name for key, x in side.items()} for side in (signature.inputs, signature.outputs)]
            for name, signature in meta_graph(version).signature_def.items()
        }
        for version in {request[0] for request in requests}
    }
    message = pickle.dumps(([(str(version), *rest) for version, *rest in requests], tensor_names))
    done = subprocess.run([SERVER_PYTHON, "-I", loaders.__file__, loader], input=message, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return pickle.loads(done.stdout)


class Served(loaders.SessionModel):
    """A version, loaded in this process by the session loader."""

    def __init__(self, version):
        super().__init__(str(version))
        self.version = version

    def __call__(self, signature="serving_default", **inputs):
        return self.run(signature, inputs)


def assert_agrees(reply, predictions, tolerance=TOLERANCE):
    assert not isinstance(reply, str), reply
    assert [row[0].decode() for row in reply["classes"]] == [p.classes[0] for p in predictions]
    for names, probabilities, prediction in zip(
        reply["classes"], reply["probabilities"], predictions, strict=True
    ):
        # Far down the list, two classes may tie to within rounding and change places.
        expected = dict(zip(prediction.classes, prediction.probabilities, strict=True))
        by_name = [expected.get(name.decode(), prediction.probabilities[-1]) for name in names]
        np.testing.assert_allclose(probabilities, by_name, atol=tolerance, equal_nan=False)
        np.testing.assert_allclose(probabilities, prediction.probabilities, atol=tolerance, equal_nan=False)
    np.testing.assert_allclose(
        reply["p_unseen"], [p.p_unseen for p in predictions], atol=tolerance, equal_nan=False
    )
    assert reply["unknown"].tolist() == [p.unknown for p in predictions]


def encoded(picture, kind="JPEG", **options):
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def turned(picture, kind="JPEG"):
    """Stored on its side, with the EXIF tag that stands it up."""
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = 6
    return encoded(picture.transpose(PIL.Image.Transpose.ROTATE_90), kind, exif=exif)


@pytest.fixture(scope="session")
def files(shapes_folder):
    """64 images of mixed sizes and formats."""
    paths = sorted(Path(shapes_folder["images"]).glob("*/*"))[::7][:64]
    formats = [
        encoded,
        turned,
        lambda picture: encoded(picture, "PNG"),
        lambda picture: encoded(picture.convert("L")),
        lambda picture: encoded(picture.quantize(16), "PNG", bits=4),
        lambda picture: encoded(picture, "GIF"),
        lambda picture: encoded(picture, "BMP"),
        lambda picture: encoded(picture.convert("P"), "BMP"),
    ]
    sizes = np.random.default_rng(0).integers(40, 400, (64, 2)).tolist()
    pictures = [
        PIL.Image.open(path).convert("RGB").resize(size) for path, size in zip(paths, sizes, strict=True)
    ]
    return strings(formats[index % len(formats)](picture) for index, picture in enumerate(pictures))


@pytest.fixture(scope="session")
def served(image_model):
    return Served(image_model.folder / "1")
