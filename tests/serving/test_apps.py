"""The client against stand-ins: TF Serving's documented REST and gRPC calls in front of a real export."""

import base64
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from apps import client
from tests.serving.conftest import TOLERANCE, strings

APPS = Path(client.__file__).parent
MODEL = text_format.Parse((APPS / "models.config").read_text(), ModelServerConfig()).model_config_list.config[
    0
]


@pytest.fixture
def over_rest(served):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            instances = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["instances"]
            if self.path != f"/v1/models/{MODEL.name}:predict":
                return self.reply(404, {"error": "Servable not found"})
            outputs = served(image_bytes=strings(base64.b64decode(image["b64"]) for image in instances))
            if isinstance(outputs, str):
                return self.reply(400, {"error": outputs})
            rows = [{name: x[row].tolist() for name, x in outputs.items()} for row in range(len(instances))]
            return self.reply(200, {"predictions": rows})

        def reply(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body, default=bytes.decode, allow_nan=False).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield ["--server", f"127.0.0.1:{server.server_port}"]
        server.shutdown()


@pytest.fixture
def over_grpc(served):
    class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            if request.model_spec.name != MODEL.name:
                context.abort(grpc.StatusCode.NOT_FOUND, "Servable not found")
            outputs = served(**{name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()})
            if isinstance(outputs, str):
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, outputs)
            return predict_pb2.PredictResponse(
                outputs={k: tf.make_tensor_proto(x) for k, x in outputs.items()}
            )

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield ["--grpc", "--server", f"127.0.0.1:{port}"]
    server.stop(None).wait()


@pytest.mark.parametrize("transport", ["over_rest", "over_grpc"])
def test_the_client_prints_what_predict_does(
    transport, request, image_model, files, tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    options, paths = request.getfixturevalue(transport), [str(tmp_path / f"{i}.img") for i in range(18)]
    for path, file in zip(paths, [*files[:17], b"no image"], strict=True):
        Path(path).write_bytes(file)

    assert client.main([*options, *paths]) == 2
    *named, refused = map(json.loads, capsys.readouterr().out.splitlines())
    assert (refused["image"], set(refused)) == (paths[-1], {"image", "error"})
    for answer, prediction in zip(named, image_model.predict(paths[:-1]), strict=True):
        expected = prediction.to_json()
        rounded = {key: pytest.approx(expected[key], abs=TOLERANCE) for key in ("probabilities", "p_unseen")}
        assert answer == expected | rounded

    assert client.main([*options, paths[0]]) == 0
    assert client.main([*options, "--model", "other", paths[0]]) == 1
    assert "Servable not found" in capsys.readouterr().err


def test_compose_mounts_the_configured_model_and_opens_only_local_ports():
    compose = (APPS / "compose.yaml").read_text()
    assert f"target: {MODEL.base_path}\n" in compose
    assert re.findall(r'- "?(\S*\d+:\d+)', compose) == ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]
