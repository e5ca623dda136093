"""The contract that every registered method passes."""

from dataclasses import replace

import numpy as np
import pytest

import zslkeras
from tests.conftest import QUICK, generated_task
from zslkeras.config.methods import METHODS

TASK = generated_task()
QUICK_TDCSS = {"tdcss.epochs": 4}


def fit(task, method, folder):
    settings = {**QUICK, **QUICK_TDCSS}
    return zslkeras.fit(task, method=method, settings=settings, out=folder, export=False, verbose=False)


def scores(classifier):
    return classifier.network(TASK.features)["scores"].numpy()


@pytest.fixture(scope="module", params=list(METHODS))
def fitted(request, tmp_path_factory):
    return fit(TASK, request.param, tmp_path_factory.mktemp(request.param))


def test_it_names_classes_that_it_never_saw(fitted):
    assert fitted.report["test"]["zsl"] > 80
    assert fitted.report["test"]["h"] > 60
    assert fitted.report["warnings"] == []


def test_test_rows_and_the_order_of_the_table_change_nothing(fitted, tmp_path):
    """With one seed, so this also shows that one seed gives one result."""
    rng = np.random.default_rng(1)
    labels, features = TASK.labels.copy(), TASK.features.copy()
    labels[TASK.test] = rng.permutation(labels[TASK.test])
    features[TASK.test] = rng.normal(size=features[TASK.test].shape)
    scrambled = replace(TASK, labels=labels, features=features).with_classes(
        rng.permutation(len(TASK.classes))
    )
    twin = fit(scrambled, fitted.report["method"], tmp_path)

    assert twin.report["test"]["h"] < 30
    assert twin.classes.names == fitted.classes.names
    assert (twin.report["chosen"], twin.report["validation"]) == (
        fitted.report["chosen"],
        fitted.report["validation"],
    )
    for ours, theirs in zip(twin.network.get_weights(), fitted.network.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_reloaded_model_gives_the_same_results(fitted):
    loaded = zslkeras.load(fitted.folder / "model.keras")
    np.testing.assert_array_equal(scores(loaded), scores(fitted))
    assert loaded.predict_features(TASK.features) == fitted.predict_features(TASK.features)
    assert loaded.evaluate(TASK, verbose=False)["test"] == fitted.report["test"]


def test_the_report_counts_what_predict_says(fitted):
    predictions = fitted.predict_features(TASK.features[TASK.test], top=len(TASK.classes))
    labels = TASK.labels[TASK.test]
    hits = np.array(
        [p.classes[0] == TASK.classes.names[label] for p, label in zip(predictions, labels, strict=True)]
    )
    assert 100 * hits[labels >= 16].mean() == pytest.approx(fitted.report["test"]["unseen"])
    assert 100 * hits[labels < 16].mean() == pytest.approx(fitted.report["test"]["seen"])
    for p in predictions:
        assert sum(p.probabilities) == pytest.approx(1, abs=1e-5)
        on_unseen = sum(
            chance for name, chance in zip(p.classes, p.probabilities, strict=True) if name >= "class 0016"
        )
        assert p.p_unseen == pytest.approx(on_unseen, abs=1e-5)


def test_an_added_class_changes_no_other_score_and_scores_as_if_it_had_been_there(fitted, tmp_path):
    # Twice the vector of the last class: scorers read its direction only.
    row = replace(TASK.classes, names=("added",), vectors=2 * TASK.classes.vectors[-1:])
    fitted.add_classes(row).save(tmp_path)
    extended = scores(zslkeras.load(tmp_path))
    assert extended[:, :-1] == pytest.approx(scores(fitted), abs=1e-6)
    assert extended[:, -1] == pytest.approx(extended[:, -2], abs=1e-4)
