"""Under `--enable_batching`, by a stand-in that keeps the rules of TF Serving's batching_session.cc."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tests.serving.conftest import assert_agrees, strings


def batched(served, signature, requests, allowed_size=0):
    """Each request's reply, or the one error that all of them get."""
    sizes = [{len(values) for values in request.values()} for request in requests]
    if any(len(size) > 1 for size in sizes):
        return "inputs differ in their first dimension"
    ends = np.cumsum([size.pop() for size in sizes])
    padding = [{key: values[:1] for key, values in requests[-1].items()}] * max(allowed_size - ends[-1], 0)
    merged = {key: np.concatenate([each[key] for each in requests + padding]) for key in requests[0]}
    if isinstance(reply := served(signature, **merged), str):
        return reply
    if any(np.shape(values)[:1] != (ends[-1] + len(padding),) for values in reply.values()):
        return "an output has no row for each input"
    parts = {key: np.split(values, ends) for key, values in reply.items()}
    return [{key: rows[index] for key, rows in parts.items()} for index in range(len(requests))]


@pytest.mark.parametrize("allowed_size", [0, 4])
def test_every_warm_up_request_passes_the_batcher(served, allowed_size):
    records = tf.data.TFRecordDataset(str(served.version / "assets.extra/tf_serving_warmup_requests"))
    requests = [PredictionLog.FromString(record.numpy()).predict_log.request for record in records]
    names = [request.model_spec.signature_name for request in requests]
    assert sorted(names) == sorted(set(served.signatures) - {"__saved_model_init_op", "new_classes"})
    for name, request in zip(names, requests, strict=True):
        assert all(x.dtype == served.signatures[name].inputs[key].dtype for key, x in request.inputs.items())
        inputs = {key: tf.make_ndarray(tensor) for key, tensor in request.inputs.items()}
        replies = batched(served, name, [inputs], allowed_size)
        assert not isinstance(replies, str), replies


def test_callers_of_one_batch_get_their_own_answers(image_model, served, files):
    parts = [files[:1], files[1:4], files[4:6]]
    replies = batched(served, "serving_default", [{"image_bytes": part} for part in parts], allowed_size=8)
    for reply, part in zip(replies, parts, strict=True):
        assert_agrees(reply, image_model.predict(part))


@pytest.mark.parametrize("count", [1, 2])
def test_one_callers_classes_never_reach_another(image_model, served, files, count):
    """Only with as many classes as images does a request get into a batch."""
    first, second = (
        {
            "image_bytes": files[:count],
            "class_names": strings(f"{caller} {index}" for index in range(count)),
            "class_vectors": np.ones((count, 14), "float32"),
        }
        for caller in ("first", "second")
    )
    for batch in ([first], [first, second]):
        assert batched(served, "new_classes", batch) == "an output has no row for each input"
    assert served("new_classes", **first)["class_count"] == len(image_model.classes) + count
