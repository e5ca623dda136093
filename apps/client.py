"""Name images with a model in TF Serving, and print lines of JSON as `zslkeras predict --json` does.

REST needs only Python. gRPC needs `pip install tensorflow-serving-api`.
"""

import argparse
import base64
import json
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Answer = dict[str, Any]
Ask = Callable[[list[bytes]], list[Answer]]

OUTPUTS = ("classes", "probabilities", "p_unseen", "unknown")
BATCH_SIZE = 16
TIMEOUT_SECONDS = 60


class RefusedError(Exception):
    """The server could not read an image."""


def over_rest(server: str, model: str) -> Ask:
    url = f"http://{server}/v1/models/{urllib.parse.quote(model, safe='')}:predict"

    def ask(images: list[bytes]) -> list[Answer]:
        body = json.dumps({"instances": [{"b64": base64.b64encode(image).decode()} for image in images]})
        request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
                return json.load(reply)["predictions"]
        except urllib.error.HTTPError as error:
            kind = RefusedError if error.code == 400 else ConnectionError
            raise kind(error.read().decode(errors="replace")) from error

    return ask


def over_grpc(server: str, model: str) -> Ask:
    import grpc
    import tensorflow as tf
    from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

    service = prediction_service_pb2_grpc.PredictionServiceStub(grpc.insecure_channel(server))

    def ask(images: list[bytes]) -> list[Answer]:
        request = predict_pb2.PredictRequest(model_spec={"name": model})
        request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto(images, tf.string))
        try:
            outputs = service.Predict(request, TIMEOUT_SECONDS).outputs
        except grpc.RpcError as error:
            kind = RefusedError if error.code() == grpc.StatusCode.INVALID_ARGUMENT else ConnectionError
            raise kind(error.details()) from error
        columns = {name: tf.make_ndarray(outputs[name]).tolist() for name in OUTPUTS}
        columns["classes"] = [[name.decode() for name in names] for names in columns["classes"]]
        return [{name: column[row] for name, column in columns.items()} for row in range(len(images))]

    return ask


def answers(ask: Ask, files: list[Path]) -> Iterator[Answer]:
    """One bad image fails its whole request, so a refused batch is sent again an image at a time."""
    try:
        replies = ask([file.read_bytes() for file in files])
    except RefusedError as error:
        if len(files) == 1:
            yield {"image": str(files[0]), "error": str(error)}
        else:
            for file in files:
                yield from answers(ask, [file])
    else:
        for file, reply in zip(files, replies, strict=True):
            yield {"image": str(file), **{name: reply[name] for name in OUTPUTS}}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE", help="JPEG, PNG, GIF or BMP files")
    parser.add_argument("--grpc", action="store_true", help="use gRPC in place of REST")
    parser.add_argument("--server", metavar="HOST:PORT", help="default: 127.0.0.1:8501, or :8500 for gRPC")
    parser.add_argument("--model", default="zslkeras", help="its name in models.config (default: zslkeras)")
    options = parser.parse_args(arguments)
    if missing := [file for file in options.images if not file.is_file()]:
        parser.error(f"{missing[0]} is not a file")

    server = options.server or f"127.0.0.1:{8500 if options.grpc else 8501}"
    ask = (over_grpc if options.grpc else over_rest)(server, options.model)
    refused = False
    try:
        for start in range(0, len(options.images), BATCH_SIZE):
            for answer in answers(ask, options.images[start : start + BATCH_SIZE]):
                refused |= "error" in answer
                print(json.dumps(answer), flush=True)
    except OSError as error:
        print(f"No answer from {options.model!r} at {server}: {error}", file=sys.stderr)
        return 1
    return 2 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
