import numpy as np
import pytest

from zslkeras.models.shift import Shift, evenness


def test_evenness_is_the_share_of_classes_that_the_answers_fill():
    assert evenness(50 * np.eye(8)[[0, 1] * 5]) == pytest.approx(2 / 8)


def test_a_pile_mends_noisy_answers_although_its_photos_cluster_by_something_else():
    rng, labels = np.random.default_rng(0), np.arange(400) % 8
    looks, decks = rng.normal(size=(8, 64)), 2 * rng.normal(size=(4, 64))
    images = np.float32(6 + looks[labels] + decks[rng.integers(4, size=400)] + rng.normal(size=(400, 64)))
    logits = np.float32(2 * np.eye(8)[labels] + rng.normal(size=(400, 8)))
    shifts = Shift.of(images[:200], logits[:200], temperature=1)(images[200:], classes=np.int32(9)).numpy()
    before, after = (
        np.mean((logits[200:] + each).argmax(axis=1) == labels[200:]) for each in (0, shifts[:, :8])
    )
    assert after > before + 0.03
    assert not shifts[:, 8].any()


def test_a_name_that_draws_its_neighbours_photos_is_marked_down():
    rng, labels = np.random.default_rng(0), np.arange(320) % 16
    images = np.float32(3 + rng.normal(size=(16, 64))[labels] + rng.normal(size=(320, 64)))
    logits = np.float32(4 * np.eye(16)[labels] + rng.normal(size=(320, 16)) / 2)
    logits[labels < 2, 0] += 4.5
    assert np.mean(logits[labels == 1].argmax(axis=1) == 0) > 0.5
    shifted = logits + Shift.of(images, logits, temperature=1)(images, classes=np.int32(16)).numpy()
    assert np.mean(shifted[labels == 1].argmax(axis=1) == 1) > 0.9
