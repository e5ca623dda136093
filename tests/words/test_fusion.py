"""Fits with words, from each kind of evidence."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import zslkeras
from tests.encoders.test_siglip import Reference
from tests.serving.conftest import Served, assert_agrees, assert_portable, strings
from zslkeras import InputError
from zslkeras.config.settings import DataSource, Settings
from zslkeras.data import ClassTable, load_task
from zslkeras.data.loading import task_for
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.gating.gate import Gate
from zslkeras.serving.class_vectors import value_names
from zslkeras.training.partner_choice import tidiness
from zslkeras.training.words import Trust

PIXELS = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype="uint8")
QUICK = {f"{name}.{key}": 2 for name in ("setnet", "tdcss", "id3m") for key in ("epochs", "least_steps")}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def photos_of(shapes_folder, folder, classes, each):
    for source in sorted(Path(shapes_folder["images"]).iterdir())[:: 48 // classes][:classes]:
        (folder / source.name).mkdir(parents=True)
        for photo in sorted(source.iterdir())[:each]:
            shutil.copy(photo, folder / source.name)
    return folder


@pytest.fixture(scope="module")
def fused(shapes_folder, siglip, tmp_path_factory):
    settings = {"features.precision": "float32", "validation.folds": 1}
    out = tmp_path_factory.mktemp("fused")
    return zslkeras.fit(
        **shapes_folder, backbone=siglip, about="drawings", settings=settings, out=out, verbose=False
    )


def test_names_alone_give_the_published_models_answers(fit, siglip):
    names = ["001.Red_fox", "A+", "okapi"]
    model = fit(names=names, about="animals", export=True)
    text, vision = Reference(siglip, "text"), Reference(siglip, "vision")
    prompts = ("{}", "a photo of a {}.", "a photo of a {}, a kind of animals.")
    words = [sum(text.text(prompt.format(name)) for prompt in prompts) for name in ("red fox", "a+", "okapi")]
    words = unit(np.array(words))
    gaps = [sorted(np.linalg.norm(words - word, axis=1))[1] for word in words]
    factor = max(113, 48 / max(np.median(gaps), 0.25))
    odds = np.exp(factor * unit(np.array([vision.image(image)[0] for image in PIXELS])) @ words.T)
    predictions = zslkeras.load(model.folder).predict(PIXELS)
    for prediction, expected in zip(predictions, odds / odds.sum(axis=1, keepdims=True), strict=True):
        given = dict(zip(prediction.classes, prediction.probabilities, strict=True))
        np.testing.assert_allclose([given[name] for name in names], expected, atol=2e-3)
    assert model.report["words"] is True
    assert model.report["validation"]["h"] is model.report["test"]["h"] is None
    assert "no estimate" in (model.folder / "report.html").read_text()

    served = Served(model.folder / "1")
    assert_portable(served.version)
    assert_agrees(served("pixels", pixels=PIXELS), predictions)
    assert "new_classes" not in served.signatures

    later = fit(names=names[:2], about="animals").add_classes(names="okapi")
    for first, second in zip(later.predict(PIXELS), predictions, strict=True):
        assert first.classes == second.classes
        assert first.probabilities == pytest.approx(second.probabilities, abs=1e-4)


@pytest.mark.parametrize(("classes", "each"), [(1, 1), (2, 6), (3, 1), (6, 6)])
def test_folders_need_no_table_however_few_the_photos(fit, shapes_folder, tmp_path, classes, each):
    folder = photos_of(shapes_folder, tmp_path / "photos", classes, each)
    model = zslkeras.load(fit(images=folder, names="okapi,tapir").folder)
    assert (model.seen.sum(), len(model.classes)) == (classes, classes + 2)
    assert (model.report["validation"]["folds"] > 0) == (classes >= 3)
    photo = next(folder.glob("*/*"))
    (prediction,) = model.predict(photo, top=10)
    assert sum(prediction.probabilities) == pytest.approx(1, abs=1e-4)
    lead = model.explain(photo).lead
    assert lead.name + lead.photos + lead.gate == pytest.approx(lead.log_odds, abs=1e-2)
    if each > 1:
        assert model.evaluate(images=folder, verbose=False)["test"]["seen"] == model.report["test"]["seen"]


def test_a_stored_model_predicts_with_no_text_side_and_reports_its_evidence(fused, siglip):
    Path(siglip).rename(hidden := Path(siglip).with_name("hidden"))
    try:
        model = zslkeras.load(fused.folder / "model.keras")
        assert model.predict(PIXELS) == fused.predict(PIXELS)
        with pytest.raises(InputError, match="backbone"):
            model.add_classes(names="okapi")
    finally:
        hidden.rename(siglip)
    evidence = json.loads((fused.folder / "report.json").read_text())["evidence"]
    assert evidence["unlabelled"] is None
    assert (
        evidence["photos"] == fused.report["validation"]["h"] > max(evidence["names"], evidence["table"]) + 5
    )


def test_a_new_name_or_row_changes_no_other_score(fused):
    row = {"class": "red balls", "shape": "circle", "colour": "red"}
    extended = fused.add_classes(names=["okapi"]).add_classes([row])
    before, after = (model.network(PIXELS)["scores"].numpy() for model in (fused, extended))
    np.testing.assert_allclose(after[:, :-2], before, atol=1e-5)
    assert extended.classes.names[-2:] == ("okapi", "red balls")
    with pytest.raises(InputError, match="already has"):
        extended.add_classes(names="Okapi")


def test_a_model_without_words_refuses_a_bare_name(image_model):
    with pytest.raises(InputError, match="reads no names"):
        image_model.add_classes(names="okapi")


def test_classes_are_sent_to_a_server_with_or_without_their_words(fused, shapes_folder):
    served, files = Served(fused.folder / "1"), sorted(Path(shapes_folder["images"]).glob("*/*"))[::60]
    assert_portable(served.version)
    row = {"class": "new", "shape": "circle", "colour": "red", "texture": "solid", "count": "two"}
    values = np.float32(
        [[name in {f"{key}: {cell}" for key, cell in row.items()} for name in value_names(fused.classes)]]
    )
    request = {
        "image_bytes": strings(file.read_bytes() for file in files),
        "class_names": strings(["new"]),
        "class_vectors": values,
    }
    reply = served("new_named_classes", **request, word_vectors=fused.word_vectors([row]))
    assert_agrees(reply, fused.add_classes([row]).predict(files))
    assert np.isfinite(served("new_classes", **request)["probabilities"]).all()
    assert "word_vectors" in served("new_named_classes", **request, word_vectors=fused.classes.words[:2])


@pytest.mark.parametrize("method", ["setnet", "tdcss"])
def test_the_papers_methods_learn_from_names_with_no_table(fit, shapes_folder, method):
    unseen = shapes_folder["unseen"]
    model = fit(images=shapes_folder["images"], unseen=unseen, method=method, gate="soft", settings=QUICK)
    assert model.network.scorer.learnt.class_vectors.shape == (36, 32)
    assert model.explain(PIXELS[0]).heatmaps.kind == ("attention" if method == "setnet" else "saliency")


def test_a_second_backbone_joins_where_names_say_nothing(fit, shapes_folder, tmp_path):
    import keras_hub

    keras_hub.models.ResNetBackbone([64], [7], [64, 8], [1, 1], [1, 2], "basic_block").save_to_preset(
        tmp_path / "resnet"
    )
    model = fit(
        **shapes_folder, method="ensemble", settings={"fusion.partner": str(tmp_path / "resnet"), **QUICK}
    )
    assert model.report["backbone"].endswith("+" + str(tmp_path / "resnet"))
    again, task = zslkeras.load(model.folder), task_for(DataSource(**shapes_folder), Settings())
    cached = again.features_of(task, task.test[:4]).batch(slice(None))["pooled"]
    live = again.network.encoder(
        np.stack([again.network.encoder.decode(task.images[row].read_bytes()) for row in task.test[:4]])
    )
    assert cached.shape == (4, 32 + 8)
    np.testing.assert_allclose(live["pooled"], cached, atol=2e-3)


def test_a_search_varies_the_fusion(shapes_folder, siglip, tmp_path):
    settings = {"features.precision": "float32", "validation.folds": 1, **QUICK}
    options = {"settings": settings, "export": False, "test": False, "verbose": False}
    result = zslkeras.tune(**shapes_folder, backbone=siglip, max_trials=2, out=tmp_path, **options)
    assert {"fusion.names", "fusion.phrases", "fusion.transfer"} <= set(result.trials[1].settings)
    assert result.classifier.report["words"] is True


def trust_in(names, phrases, photos=10):
    """Ten classes whose images are axes. `names` and `phrases` say which axis each class's text points along."""
    words = np.float32(np.stack([np.eye(10)[names], np.eye(10)[phrases]], axis=1))
    table = ClassTable(tuple("abcdefghij"), np.zeros((10, 0), "float32"), (), {}, ("row",) * 10, words)
    labels = np.arange(10 * photos) % 10
    return Trust.measured(table, FeatureRows.of({"aligned": np.eye(10)[labels]}), labels)


def test_trust_follows_how_well_words_name_the_training_photos():
    right, wrong, half = np.arange(10), np.roll(np.arange(10), 1), [0, 1, 2, 3, 4, 6, 7, 8, 9, 5]
    # Half right is 4/9 beyond chance, and the usual 0.7 counts for four photos: 47.24 hits to 56.76 misses.
    assert trust_in(half, half).name_odds == pytest.approx(47.24 / 56.76, rel=1e-3)
    assert trust_in(right, right).names > trust_in(half, half).names > trust_in(wrong, wrong).names
    assert trust_in(half, half, photos=1).names > trust_in(half, half).names
    assert trust_in(wrong, wrong).words_say_nothing
    by_row = trust_in(wrong, right)
    assert (by_row.phrases > 0.9, by_row.name_in_class_vector, by_row.words_say_nothing) == (True, 0, False)


def test_even_classes_keep_one_bias_whatever_the_table():
    gate, one_in_thirty = Gate("stacking", 0.3, crowding=0.25, bias_per_log_odds=0.1), np.arange(30) > 0
    assert gate.expecting(0.5) == gate
    assert gate.expecting(0.2).bias == pytest.approx(0.3 + 0.1 * np.log(0.2 / 0.8))
    # In validation a fifth of the classes were unseen, so even classes are that share.
    assert gate.expecting("even").suited_to(one_in_thirty).bias == pytest.approx(gate.expecting(0.2).bias)


@pytest.mark.pretrained
@pytest.mark.real_data
def test_photos_and_names_beat_names_alone_on_aerial_views(real_data, tmp_path):
    folder = real_data / "subjects" / "aerial"
    task = load_task(DataSource(images=folder / "photos.csv", classes=folder / "classes.csv"), words=True)
    task = task.with_classes(np.arange(10))
    task = replace(task, train=task.train[task.labels[task.train] >= 2])
    options = {"about": "aerial views", "export": False, "verbose": False}
    fused = zslkeras.fit(task, out=tmp_path / "fused", **options).report["test"]
    by_name = zslkeras.fit(replace(task, train=task.train[:0]), out=tmp_path / "names", **options).report[
        "test"
    ]
    assert by_name["zsl"] > 70
    assert (8 * fused["seen"] + 2 * fused["unseen"]) / 10 > by_name["zsl"] + 3


def test_tidiness_is_the_mean_average_precision_over_other_groups():
    angles = np.radians([0, 15, 100, 60, 180, 195, 280, 240])
    features = FeatureRows.of({"pooled": np.column_stack([np.cos(angles), np.sin(angles)])})
    labels, groups = np.array([0, 0, 0, 1, 2, 2, 2, 3]), np.array([0, 0, 1, 2, 3, 3, 4, 5])
    # Among other groups, 0° meets its class third and 15° second; 100° meets its two third and fifth.
    assert tidiness(features, labels, groups) == pytest.approx((1 / 3 + 1 / 2 + (1 / 3 + 2 / 5) / 2) / 3)
    assert tidiness(features, np.arange(8), groups) == 1
