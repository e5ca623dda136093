"""The LiteRT graphs: from the cache for the commands, and as one exported file."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import zslkeras
from tests.conftest import generated_task
from zslkeras import InputError
from zslkeras.data.framing import Framing
from zslkeras.extraction.extract import extract
from zslkeras.extraction.litert import Graph, cached_path
from zslkeras.network import Network
from zslkeras.opening import open_predictor
from zslkeras.serving.litert import converting
from zslkeras.serving.litert.converted import cache_name
from zslkeras.storage.model_file import ModelFile
from zslkeras.support.progress import Progress

WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
from zslkeras.cli import main
main()
"""


@pytest.fixture(scope="module")
def photos(shapes_folder):
    return sorted(shapes_folder["images"].rglob("*.png"))[::20]


@pytest.fixture(scope="module")
def exported(image_model, tmp_path_factory):
    return image_model.export(tmp_path_factory.mktemp("phone") / "shapes.tflite", format="litert")


def without_tensorflow(*arguments):
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def assert_alike(predictions, expected, tolerance=1e-4):
    for own, other in zip(predictions, expected, strict=True):
        assert (own.image, own.classes[0], own.unknown) == (other.image, other.classes[0], other.unknown)
        assert [*own.probabilities, own.p_unseen] == pytest.approx(
            [*other.probabilities, other.p_unseen], abs=tolerance
        )


def test_predict_needs_no_tensorflow_and_agrees_with_the_saved_model(image_model, photos, tmp_path):
    # Another worker may have fitted it, with a cache of its own.
    open_predictor(image_model.folder, "auto", Progress())
    (tmp_path / "broken.png").write_bytes(photos[0].read_bytes()[:90])
    done = without_tensorflow("predict", image_model.folder, tmp_path / "broken.png", *photos, "--json")
    broken, *rows = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, done.stderr.splitlines()) == (
        2,
        [broken["error"], f"Error: 1 of {len(photos) + 1} images could not be read."],
    )
    served = tf.saved_model.load(str(image_model.folder / "1"))
    reply = served.signatures["serving_default"](
        image_bytes=tf.constant([each.read_bytes() for each in photos])
    )
    assert [row["classes"][0] for row in rows] == [names[0].decode() for names in reply["classes"].numpy()]
    assert np.array([row["probabilities"] for row in rows]) == pytest.approx(
        reply["probabilities"].numpy(), abs=1e-4
    )


def test_an_export_runs_as_the_manual_says_and_as_a_model(image_model, exported, photos):
    with zipfile.ZipFile(exported) as archive:
        names, facts = (
            archive.read("labels.txt").decode().splitlines(),
            json.loads(archive.read("model.json")),
        )
    run, expected = Interpreter(str(exported)).get_signature_runner(), image_model.predict(photos)
    for photo, answer in zip(photos, expected, strict=True):
        pixels = Framing(**facts["inputs"]["pixels"]).pixels(photo)
        (probabilities,) = run(pixels=np.float32(pixels[None]))["probabilities"]
        assert names[probabilities.argmax()] == answer.classes[0]
        assert probabilities.max() == pytest.approx(answer.probabilities[0], abs=1e-4)
    assert_alike(open_predictor(exported, "auto", Progress()).predictions(photos, 5, None), expected)


def test_an_export_replaces_only_its_own_kind_and_damage_is_noticed(image_model, exported, tmp_path):
    (path := tmp_path / "mine.tflite").write_bytes(b"another's model")
    with pytest.raises(InputError, match="not replaced"):
        image_model.export(path, format="litert")
    with pytest.raises(InputError, match=r"\.tflite file"):
        image_model.export(tmp_path, format="litert")
    contents = bytearray(exported.read_bytes())
    contents[len(contents) // 2] ^= 1
    path.write_bytes(contents)
    with pytest.raises(InputError, match="damaged"):
        open_predictor(path, "auto", Progress())
    with pytest.raises(InputError, match="Give its model folder"):
        zslkeras.load(exported)
    with pytest.raises(InputError, match="float32 alone"):
        open_predictor(exported, "int8", Progress())


def test_two_backbones_in_int8_are_converted_by_the_fit_and_share_its_cache(
    siglip, photos, tmp_path, monkeypatch
):
    options = {"names": ["cat", "dog", "okapi"], "backbone": f"{siglip}+{siglip}", "verbose": False}
    model = zslkeras.fit(**options, out=tmp_path / "model", export=False)
    model.export(tmp_path / "pair.tflite", format="litert")
    model.prepare_if_quick(model.folder)
    monkeypatch.setattr(converting, "convert", None)
    expected = model.predict(photos, precision="auto")
    assert_alike(
        open_predictor(tmp_path / "pair.tflite", "int8", Progress()).predictions(photos, 5, None), expected
    )
    assert_alike(open_predictor(model.folder, "auto", Progress()).predictions(photos, 5, None), expected)

    done = without_tensorflow("sort", model.folder, *photos, "--to", tmp_path / "sorted")
    assert done.returncode == 0, done.stderr
    monkeypatch.setattr(Framing, "pixels", None)
    assert len(extract(model.network.encoder, photos, "auto", Progress())) == len(photos)


def test_a_model_of_ready_features_exports_with_vectors_for_its_input(quick_fit, tmp_path):
    model = quick_fit(task := generated_task(), method="prototypes", gate="stacking")
    run = Interpreter(str(model.export(tmp_path / "m.tflite", format="litert"))).get_signature_runner()
    (expected,) = model.predict_features(task.features[-1:])
    assert run(features=task.features[-1:])["probabilities"].max() == pytest.approx(
        expected.probabilities[0], abs=1e-4
    )


def test_a_model_that_does_not_convert_is_run_by_tensorflow(image_model, photos, tmp_path, monkeypatch):
    classify, expected = Network.classify, image_model.predict(photos[:2])

    def with_an_op_that_litert_lacks(network, features):
        outputs = classify(network, features)
        return outputs | {"p_unseen": tf.math.erfinv(tf.math.erf(outputs["p_unseen"]))}

    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path))
    monkeypatch.setattr(Network, "classify", with_an_op_that_litert_lacks)
    assert_alike(
        open_predictor(image_model.folder, "auto", Progress()).predictions(photos[:2], 5, None), expected
    )
    monkeypatch.setattr(converting, "convert", None)
    assert not isinstance(open_predictor(image_model.folder, "auto", Progress()).head, Graph)


def test_a_damaged_conversion_is_made_again(image_model, photos):
    open_predictor(image_model.folder, "auto", Progress())
    head = cached_path(cache_name(ModelFile.find(image_model.folder), "float32", "head"))
    head.write_bytes(head.read_bytes()[:-100])
    predictor = open_predictor(image_model.folder, "auto", Progress())
    assert isinstance(predictor.head, Graph)
    assert_alike(predictor.predictions(photos[:2], 5, None), image_model.predict(photos[:2]))
