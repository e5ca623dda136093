import json

import numpy as np
import PIL.Image
import pytest

from tests.serving.conftest import (
    LOADERS,
    TOLERANCE,
    Served,
    assert_agrees,
    assert_portable,
    encoded,
    in_fresh_process,
    strings,
    turned,
)
from zslkeras.data.images import read_encoded

NEW_CLASSES = [
    {"class": "Blåmeis 青山雀 🐦", "shape": "circle", "colour": "red", "texture": "solid"},
    {"class": 'say "ñ" <b>\\', "colour": "blue", "count": "two"},
]


@pytest.fixture(scope="module")
def extended(image_model, tmp_path_factory):
    classifier = image_model.add_classes(NEW_CLASSES)
    return classifier, classifier.export(tmp_path_factory.mktemp("extended") / "un módel")


@pytest.mark.parametrize("loader", LOADERS)
def test_a_fresh_process_answers_as_python_does(loader, image_model, extended, files):
    models = [(image_model, image_model.folder / "1"), extended]
    cases = [(model, version, batch) for model, version in models for batch in (files[:1], files)]
    requests = [(version, "serving_default", {"image_bytes": batch}) for _, version, batch in cases]
    replies = in_fresh_process(loader, requests)
    for (model, _, batch), reply in zip(cases, replies, strict=True):
        assert_agrees(reply, model.predict(batch.tolist()))
    assert {row["class"] for row in NEW_CLASSES} <= {name.decode() for name in replies[-1]["classes"].flat}


def test_pixels_of_any_size_are_resized_as_files_are(image_model, served, files):
    for shape in ((64, 64), (90, 130)):
        pixels = np.random.default_rng(0).integers(256, size=(3, *shape, 3)).astype("uint8")
        assert_agrees(served("pixels", pixels=pixels), image_model.predict(pixels))


def test_extracted_features_are_named_as_their_images_are(image_model, served, files):
    assert_agrees(
        served("features", **served("extract", image_bytes=files)), image_model.predict(files.tolist())
    )


def test_scores_cover_every_class_in_the_order_of_the_table(image_model, served, files):
    reply, names = served("scores", image_bytes=files[:3]), image_model.classes.names
    listed = json.loads((served.version / "assets.extra/classes.json").read_text(encoding="utf-8"))
    assert [[name.decode() for name in row] for row in reply["classes"]] == [list(names)] * 3
    assert (listed["classes"], listed["seen"]) == (list(names), image_model.seen.tolist())
    for row, prediction in enumerate(image_model.predict(files[:3].tolist(), top=len(names))):
        order = [names.index(name) for name in prediction.classes]
        np.testing.assert_allclose(
            reply["probabilities"][row, order], prediction.probabilities, atol=TOLERANCE
        )
        # The gate moves one side against the other, and keeps the order within each.
        assert (np.diff(reply["scores"][row, [i for i in order if image_model.seen[i]]]) < 1e-5).all()


def test_attention_maps_are_setnets(image_model, served, files):
    encoder, reply = image_model.network.image_encoder, served("attention", image_bytes=files[:2])
    features = encoder(np.stack([encoder.decode(read_encoded(file)) for file in files[:2]]))
    expected = image_model.network.scorer.trained.attention(features).numpy()
    np.testing.assert_allclose(reply["attention"], expected.reshape(2, 8, 8, 8), atol=1e-5)
    assert_agrees(reply, image_model.predict(files[:2].tolist()))


def request_vectors(version, rows):
    """As a caller without zslkeras makes them: from the value names in classes.json."""
    values = json.loads((version / "assets.extra/classes.json").read_text(encoding="utf-8"))["class_vector"]
    pairs = [value.split(": ") for value in values]
    return np.float32([[row[c] == v if c in row else np.nan for c, v in pairs] for row in rows])


def test_classes_sent_with_the_request_equal_added_classes(served, extended, files):
    reply = served(
        "new_classes",
        image_bytes=files,
        class_names=strings(row["class"] for row in NEW_CLASSES),
        class_vectors=request_vectors(served.version, NEW_CLASSES),
    )
    assert_agrees(reply, extended[0].predict(files.tolist()))


def test_bad_classes_in_a_request_are_refused(image_model, served, files):
    vectors = request_vectors(served.version, NEW_CLASSES)

    def ask(names, vectors):
        return served("new_classes", image_bytes=files[:1], class_names=strings(names), class_vectors=vectors)

    assert "for each of class_names" in ask(["a"], vectors)
    assert "must differ" in ask(["a", "a"], vectors)
    assert "must differ" in ask(["a", image_model.classes.names[0]], vectors)
    assert "class_vectors must be finite" in ask(["a", "b"], np.full_like(vectors, np.inf))


def test_odd_pictures_get_finite_answers_equal_to_pythons(image_model, served, shapes_folder):
    picture = PIL.Image.open(next(shapes_folder["images"].glob("*/*"))).convert("RGB")
    odd = [
        encoded(PIL.Image.new("RGB", (1, 1))),
        encoded(PIL.Image.new("RGB", (3000, 2), "white"), "PNG"),
        encoded(PIL.Image.new("RGBA", (9, 9)), "PNG"),
        encoded(picture.convert("1"), "PNG"),
        encoded(picture.convert("CMYK")),
        turned(picture, "PNG"),
        turned(picture.resize((1600, 1200))),
    ]
    assert_agrees(served(image_bytes=strings(odd)), image_model.predict(odd))


def test_an_empty_batch_gets_an_empty_answer(served):
    assert served(image_bytes=strings([]))["classes"].shape == (0, 5)


def test_an_unreadable_file_fails_its_request_and_no_other(served, files):
    for bad in (b"", b"text", b"\x89PNG", files[0][:300]):
        assert isinstance(served(image_bytes=strings([files[0], bad])), str)
    assert served(image_bytes=files[:1])["classes"].shape == (1, 5)


def test_bfloat16_is_near_float32(image_model, served, files, tmp_path):
    reduced = Served(image_model.export(tmp_path, "bfloat16"))
    exact, rough = (model("extract", image_bytes=files)["pooled"] for model in (served, reduced))
    assert 0 < np.linalg.norm(exact - rough) / np.linalg.norm(exact) < 0.03
    assert_portable(reduced.version, "bfloat16")
