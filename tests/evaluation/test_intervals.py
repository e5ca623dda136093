import numpy as np

from zslkeras.evaluation.intervals import intervals


def test_an_interval_holds_the_luck_of_which_three_classes_are_unseen():
    rng, inside = np.random.default_rng(0), []
    for _ in range(400):
        # Accuracies of mean 80 that vary by 0.3 of the most that they could.
        tried, (unseen, seen) = 100 * rng.beta(1.87, 0.47, (2, 9)), 100 * rng.beta(1.87, 0.47, (2, 9))
        u, s = unseen[:3].mean(), seen.mean()
        low, high = intervals({"unseen": tried[0], "seen": tried[1]}, seen=9, unseen=3)["h"]
        inside.append(low <= 2 * u * s / (u + s) <= high)
    assert 0.92 < np.mean(inside) < 0.99


def test_flawless_folds_promise_no_certainty_and_more_classes_narrow_the_interval():
    flawless = {"zsl": np.full(8, 100.0), "unseen": np.full(8, 100.0), "seen": np.zeros(0)}
    few, many = (intervals(flawless, seen=9, unseen=count) for count in (1, 50))
    assert few["unseen"][0] < many["unseen"][0] < 99
    assert (few["unseen"][1], few["seen"], few["h"]) == (100, None, None)
