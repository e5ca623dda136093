from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from tests.evaluation.test_metrics import evidence_of
from zslkeras.evaluation import metrics
from zslkeras.gating import usual
from zslkeras.gating.calibration import calibrate, choose_gate, with_unknown
from zslkeras.gating.detector import no_evidence
from zslkeras.gating.gate import Gate

SEEN = np.arange(20) < 10


def drawn(offset=0.0, temperature=0.05, rows=6000, telling_signal=False, seed=0):
    """Labels drawn from the softmax of the scores, after which seen scores are raised by `offset`."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(scale=0.15, size=(rows, len(SEEN)))
    labels = (softmax(scores / temperature, axis=1).cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    signals = rng.normal(size=(rows, 2))
    signals[:, 1] -= 5 * telling_signal * ~SEEN[labels]
    return evidence_of(scores + offset * SEEN, SEEN, labels, signals)


@pytest.mark.parametrize("gate", ["soft", "stacking"])
def test_a_known_offset_and_temperature_are_recovered(gate):
    calibration = calibrate(drawn(offset=0.3), gate, SEEN)
    assert calibration.bias == pytest.approx(0.3, abs=0.015)
    assert calibration.temperatures == pytest.approx([0.05] * 3, rel=0.15)
    assert max(calibration.signal_weights) < 0.005


def test_the_soft_gate_uses_a_signal_that_tells_the_sides_apart():
    chosen_on, fresh = drawn(telling_signal=True), drawn(telling_signal=True, seed=1)
    h = {
        gate: metrics.accuracies(fresh, choose_gate(chosen_on, gate).margin_of(fresh))["h"]
        for gate in ("soft", "stacking")
    }
    assert h["soft"] > h["stacking"] + 5


def test_the_hard_gate_bars_seen_classes_only_below_its_threshold():
    margin = Gate("hard").margin(np.array([0.5, 0.5, -0.5]), np.zeros((3, 2)), np.array([-0.01, 0.01, 0.01]))
    assert margin[0] < 0
    assert margin[1:] == pytest.approx([0.5, -0.5])


def test_twice_the_unseen_classes_of_validation_double_the_odds_on_seen_ones():
    calibration = calibrate(drawn(offset=0.3), "stacking", seen=np.arange(10) < 8)
    assert calibration.suited_to(np.arange(5) < 4).bias == calibration.bias
    # The scores were drawn at a temperature of 0.05, which is therefore one unit of log odds.
    assert calibration.bias - calibration.suited_to(np.arange(12) < 8).bias == pytest.approx(
        0.05 * np.log(2), rel=0.3
    )
    assert np.isfinite(calibration.suited_to(np.ones(8, bool)).bias)


def test_with_no_seen_image_the_bias_is_the_stated_fallback():
    evidence = drawn(offset=0.3)
    unseen = evidence.take(~evidence.from_seen)
    assert np.mean(calibrate(unseen, "soft", SEEN).margin_of(unseen) < 0) == pytest.approx(0.75, abs=0.001)


def test_without_words_the_least_familiar_of_the_held_out_images_are_unknown():
    evidence = drawn()
    familiarity = np.random.default_rng(0).uniform(0.2, 0.6, len(evidence))
    gate = with_unknown(Gate(), replace(evidence, familiarity=familiarity), None)
    assert gate.unknown_below == pytest.approx(0.2 + 0.015 * 0.4, abs=0.002)
    few = replace(evidence, familiarity=familiarity).take(np.arange(20))
    assert with_unknown(Gate(), few, None).unknown_below < 0.2


def test_with_words_a_picture_is_unknown_until_some_class_scores_enough():
    evidence = evidence_of([[2.5, 0], [0, 1.0], [1.5, 0]], [True, False], [0, 1, 0])
    # Less the bias, the top scores are 2, 1 and 1. Names of no weight leave a shortfall of 0.25.
    gate = with_unknown(Gate("stacking", 0.5), evidence, usual.with_words(9, 0, words_speak=True))
    assert gate.least_score == pytest.approx(4 / 3 - 0.25)
    scores, observed = (
        np.float32([[1.6, 0, 0], [1.5, 0, 0], [0, 0, 1.1]]),
        no_evidence(np.zeros(3, "float32")),
    )

    def unknown(classes):
        return gate.unknown(scores[:, :classes], np.arange(classes) == 0, observed).numpy().tolist()

    assert (unknown(2), unknown(3)) == ([False, True, True], [False, True, False])


def test_a_few_flawless_rows_leave_the_gate_near_the_usual_one():
    evidence = evidence_of(
        np.repeat(np.eye(4), 5, axis=0), [True, True, False, False], np.repeat(range(4), 5)
    )
    near = usual.with_words(12, names=20, words_speak=True)
    gate = calibrate(evidence, "stacking", np.arange(4) < 2, near)
    # Two held-out classes ask for no bias, and the usual 0.42 counts for twelve.
    assert gate.bias == pytest.approx(0.42 * 12 / 14, abs=0.01)
    assert gate.temperatures == pytest.approx([0.14] * 3, rel=0.15)


def test_a_usual_bias_gives_way_where_it_would_take_most_seen_images():
    leads = np.linspace(0.1, 0.2, 11)
    scores = [[lead, 0] for lead in leads] + [[0, 0.1]] * 11
    evidence = evidence_of(scores, [True, False], np.repeat([0, 1], 11))
    assert choose_gate(evidence, "stacking", usual.without_words(4)).bias == pytest.approx(0.14)
