import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zslkeras.data import ClassTable, Task
from zslkeras.data.splits import hold_out_rows, keep_shots
from zslkeras.support.errors import InputError

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
rows_of = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 6)), min_size=1, max_size=60)


def hold_out(labels, groups, fraction, seed=0):
    return hold_out_rows(np.arange(len(labels)), labels, groups, fraction, np.random.default_rng(seed))


def test_each_class_gives_its_share():
    labels = np.repeat([0, 1, 2, 3], [10, 2, 1, 23])
    _, held = hold_out(labels, None, 0.2)
    assert np.bincount(labels[held]).tolist() == [2, 1, 0, 5]


def test_only_the_given_rows_are_split():
    rows = np.arange(20, 40)
    kept, held = hold_out_rows(rows, np.arange(50) % 2, None, 0.5, np.random.default_rng(0))
    assert (len(kept), len(held)) == (10, 10)
    assert sorted([*kept, *held]) == rows.tolist()


def test_the_seed_decides():
    labels = np.arange(100) % 2
    first, again, other = (hold_out(labels, None, 0.3, seed)[1].tolist() for seed in (1, 1, 2))
    assert first == again != other


@quick
@given(rows_of, st.floats(0.01, 1), st.booleans())
def test_groups_stay_whole_and_no_class_is_emptied(rows, fraction, groups_span_classes):
    labels, groups = np.array(rows).T
    if not groups_span_classes:
        groups = groups * 10 + labels
    kept, held = hold_out(labels, groups, fraction)
    assert sorted([*kept, *held]) == list(range(len(rows)))
    assert not set(groups[kept]) & set(groups[held])
    assert set(labels[kept]) == set(labels)
    if not groups_span_classes:
        assert set(labels[held]) == {label for label in labels if len(set(groups[labels == label])) > 1}


@quick
@given(rows_of, st.permutations(range(6)))
def test_the_order_of_classes_changes_no_choice(rows, order):
    labels, groups = np.array(rows).T
    renumbered = np.array(order)[labels]
    assert hold_out(labels, groups, 0.3)[1].tolist() == hold_out(renumbered, groups, 0.3)[1].tolist()
    assert (
        keep_shots(task_of(labels), 2, 0).train.tolist()
        == keep_shots(task_of(renumbered), 2, 0).train.tolist()
    )


@pytest.mark.parametrize(("sites", "sites_a_class"), [(10, 10), (20, 5), (30, 3), (200, 40)])
def test_sites_that_classes_share_give_about_the_share(sites, sites_a_class):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(12), 60)
    groups = np.concatenate([rng.choice(rng.permutation(sites)[:sites_a_class], 60) for _ in range(12)])
    draws = [hold_out(labels, groups, 0.2, seed)[1] for seed in range(4)]
    for held in draws:
        assert 0.15 < len(held) / len(labels) < max(0.28, 1.1 / sites_a_class)
        assert len(set(labels[held])) >= (12 if sites_a_class > 3 else 8)
    assert len({tuple(held) for held in draws}) > 1


@pytest.mark.parametrize(("sizes", "share"), [((60, 10, 10, 10, 10), 0.2), ((70, 30), 0.3), ((50, 50), 0.5)])
def test_uneven_sites_give_the_nearest_share(sizes, share):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    for seed in range(4):
        assert len(hold_out(np.arange(100) % 5, groups, 0.2, seed)[1]) == 100 * share


def test_the_sites_of_an_unseen_class_are_the_ones_held():
    labels, groups = np.r_[np.arange(60) % 3, [3] * 8], np.r_[np.arange(60) // 6, [4, 7] * 4]
    _, held = hold_out_rows(np.arange(60), labels, groups, 0.2, np.random.default_rng(0), np.arange(60, 68))
    assert set(groups[held]) == {4, 7}


def test_twenty_thousand_classes():
    labels = np.arange(200_000) % 20_000
    assert (np.bincount(labels[hold_out(labels, None, 0.2)[1]]) == 2).all()


def task_of(labels, test=()):
    classes = ClassTable(tuple("abcdef"), np.eye(6, dtype=np.float32), ("",) * 6)
    return Task("t", classes, labels, np.setdiff1d(np.arange(len(labels)), test), np.array(test, np.int64))


def test_shots_limit_training_and_leave_the_test():
    task = keep_shots(task_of(np.repeat([0, 1, 2], [9, 2, 6]), test=[0, 16]), 3, seed=0)
    assert np.bincount(task.labels[task.train]).tolist() == [3, 2, 3]
    assert task.test.tolist() == [0, 16]
    assert not {0, 16} & set(task.train)
    with pytest.raises(InputError, match="--shots"):
        keep_shots(task, 0, seed=0)
