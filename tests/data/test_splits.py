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
