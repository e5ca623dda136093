import numpy as np
import pytest
import tensorflow as tf
from sklearn.kernel_ridge import KernelRidge

from tests.conftest import generated_task
from zslkeras import api
from zslkeras.data.limits import photos_a_class
from zslkeras.models import Prototypes, hubs, prototypes
from zslkeras.models.low_rank import low_rank_ridge
from zslkeras.models.statistics import ClassStatistics

RNG = np.random.default_rng(0)
VECTORS = np.float32(RNG.normal(size=(600, 12)))
LABELS = np.arange(1800) % 600
LOOKS, NOISE = RNG.normal(size=(12, 16)), RNG.normal(size=(1800, 16))


def fitted(vectors):
    model = Prototypes(vectors, 16)
    model.adapt(ClassStatistics.gather([((vectors @ LOOKS)[LABELS] + NOISE, LABELS)], 600), freedom=0)
    return model


def test_with_every_point_a_landmark_it_is_kernel_ridge_regression():
    points, targets = VECTORS[:40] / np.linalg.norm(VECTORS[:40], axis=1, keepdims=True), NOISE[:40]
    kernel, exact = np.exp(points @ points.T - 1), KernelRidge(alpha=0.1, kernel="precomputed")
    coefficients, errors = low_rank_ridge(kernel, np.arange(40), targets, 0.1)
    assert kernel @ coefficients == pytest.approx(exact.fit(kernel, targets).predict(kernel), abs=0.01)
    without_first = exact.fit(kernel[1:, 1:], targets[1:]).predict(kernel[:1, 1:])[0]
    assert errors[0] == pytest.approx(targets[0] - without_first, abs=0.01)


@pytest.mark.parametrize("vectors", [VECTORS, VECTORS[np.arange(600) % 50]], ids=["apart", "repeated"])
def test_many_classes_get_nearly_the_exact_prototypes_and_are_never_all_paired(vectors, monkeypatch):
    exact = fitted(vectors)
    expected = exact.embed_classes(VECTORS[:100]).numpy()
    for module in (hubs, prototypes):
        monkeypatch.setattr(module, "MANY_CLASSES", 500)
    monkeypatch.setattr(hubs, "_BLOCK", 64)
    monkeypatch.setattr(prototypes, "_LANDMARKS", 64)
    sizes, matmul = [], tf.matmul

    def watched(*arguments, **options):
        product = matmul(*arguments, **options)
        sizes.append(np.prod(product.shape))
        return product

    monkeypatch.setattr(tf, "matmul", watched)
    model = fitted(vectors)
    embeddings = model.embed_classes(VECTORS[:100]).numpy()
    assert max(sizes) == 600 * 64
    assert np.median(np.sum(embeddings[:50, :-1] * expected[:50, :-1], axis=1)) > 0.98
    assert np.median(np.sum(model.left_out.numpy() * exact.left_out.numpy(), axis=1)) > 0.98
    assert embeddings[:50, -1] == pytest.approx(expected[:50, -1], abs=0.02)


def test_only_a_table_of_many_classes_has_fewer_photos_of_each():
    assert [photos_a_class(64, classes) for classes in (2, 4096, 8192, 20_000)] == [64, 64, 32, 13]


def test_past_many_classes_the_defaults_take_no_gradient_step_and_options_still_win(quick_fit, monkeypatch):
    monkeypatch.setattr(api, "MANY_CLASSES", 15)
    reports = [quick_fit(generated_task(), **options).report for options in ({}, {"gate": "none"})]
    assert [(each["method"], each["gate"]) for each in reports] == [
        ("prototypes", "stacking"),
        ("prototypes", "none"),
    ]
