import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Evidence


def evidence_of(scores, seen, labels, signals=None):
    rows = len(labels)
    observed = {
        "signals": np.zeros((rows, 2)) if signals is None else signals,
        "clearance": np.zeros(rows),
        "familiarity": np.zeros(rows),
    }
    return Evidence.of(np.float32(scores), np.array(seen), np.array(labels), observed)


@pytest.fixture
def worked():
    """Classes 0 and 1 are seen, 2 and 3 unseen. The leads are 4, 3, -1, 5, 1, -2 and -3."""
    scores = [
        [5, 0, 1, 0],  # right
        [0, 3, 0, 0],  # the wrong seen class
        [2, 0, 3, 0],  # right among seen classes, but lost to an unseen one
        [0, 5, 0, 0],  # right
        [3, 0, 2, 0],  # right among unseen classes, but lost to a seen one
        [0, 0, 2, 0],  # right
        [0, 0, 3, 1],  # the wrong unseen class
    ]
    return evidence_of(scores, [True, True, False, False], [0, 0, 0, 1, 2, 2, 3])


def test_accuracies_are_means_over_classes(worked):
    unseen, seen = 100 * (1 / 2 + 0) / 2, 100 * (1 / 3 + 1) / 2
    expected = {"zsl": 50, "unseen": unseen, "seen": seen, "h": 2 * unseen * seen / (unseen + seen)}
    assert metrics.accuracies(worked, worked.lead) == pytest.approx(expected)


def test_ausuc_is_the_area_under_the_steps(worked):
    # U rises by 25 while S is 5/6, and by 25 more once S has fallen to 2/3.
    assert metrics.ausuc(worked, worked.lead) == pytest.approx(25 * 5 / 6 + 25 * 2 / 3)
    best_h = metrics.harmonic_mean(*metrics.seen_unseen_curve(worked, worked.lead)).max()
    assert best_h == pytest.approx(2 * 50 * (200 / 3) / (50 + 200 / 3))


def test_figures_the_data_cannot_give_are_none(worked):
    only_seen = worked.take(worked.from_seen)
    figures = metrics.accuracies(only_seen, only_seen.lead)
    assert (figures["zsl"], figures["unseen"], figures["h"]) == (None, None, None)
    assert metrics.ausuc(only_seen, only_seen.lead) is None
    assert metrics.detection(only_seen.from_seen, only_seen.lead)["auroc"] is None


def test_tnr_is_taken_at_the_threshold_that_misses_that_share_of_seen_images():
    scores = np.concatenate([np.arange(100), [-1, 4.5, 10.5, 50]])
    caught = metrics.detection(np.arange(104) < 100, scores)["tnr_at_fnr"]
    assert (caught["0.05"], caught["0.09"], caught["0.11"], caught["0.19"]) == (50, 50, 75, 75)


def test_calibration_error_weighs_each_bin():
    confidence, hits = np.array([0.9, 0.9, 0.9, 0.3]), np.array([1, 1, 0, 1])
    assert metrics.calibration_error(confidence, hits, np.ones(4)) == pytest.approx(100 * (0.7 + 0.7) / 4)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 30), st.floats(-1, 1))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_metrics_agree_with_scikit_learn(seed, seen_classes, unseen_classes, bias):
    rng = np.random.default_rng(seed)
    seen = rng.permutation(np.arange(seen_classes + unseen_classes) < seen_classes)
    labels = np.concatenate([np.arange(len(seen)), rng.integers(len(seen), size=60)])
    scores = np.float32(rng.normal(size=(len(labels), len(seen))) + 2 * np.eye(len(seen))[labels])
    evidence, on_seen = evidence_of(scores, seen, labels), seen[labels]
    figures = metrics.accuracies(evidence, evidence.lead - bias)

    among_all, among_unseen = (np.argmax(scores - penalty * seen, axis=1) for penalty in (bias, 1e3))
    for name, rows, guesses in (
        ("seen", on_seen, among_all),
        ("unseen", ~on_seen, among_all),
        ("zsl", ~on_seen, among_unseen),
    ):
        assert figures[name] == pytest.approx(100 * balanced_accuracy_score(labels[rows], guesses[rows]))
    tied = evidence.lead.round()
    assert metrics.detection(on_seen, tied)["auroc"] == pytest.approx(100 * roc_auc_score(on_seen, tied))
    assert (
        figures["h"]
        <= metrics.harmonic_mean(*metrics.seen_unseen_curve(evidence, evidence.lead)).max() + 1e-9
    )
