"""An unseen class's row changes nothing that the seen classes teach."""

import numpy as np
import pytest

from zslkeras.data import DataSource, encode_rows, load_task

HEADER = "class,weight,horns,coat,sound,wings\n"
SEEN = "a,10,0,plain,[1 2],\nb,30,1,striped,[0 3],\nc,50,0,plain,[4 1],\nd,,1,,,\ne,20,,striped,[2 2],\n"
FIRST_UNSEEN = "u,40,1,plain,[3 3],\n"
FURTHER = [
    "v,9000,0,plain,[1 1],\n",
    "v,-5,2,striped,[90 -70],\n",
    "v,15,1,spotted; plain,,\n",
    "v,15,1,spotted,[1 1],2\n",
]


@pytest.fixture
def source(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(5), 12)
    features = rng.normal(size=(5, 8))[labels] + 0.3 * rng.normal(size=(60, 8))
    np.savez(tmp_path / "features.npz", features=features, labels=np.array(list("abcde"))[labels])

    def with_table(text):
        (tmp_path / "classes.csv").write_text(text, "utf-8")
        return DataSource(features=tmp_path / "features.npz", classes=tmp_path / "classes.csv")

    return with_table


@pytest.mark.parametrize("row", FURTHER)
def test_an_unseen_row_changes_no_other_vector_or_phrase(source, row):
    before, after = (
        load_task(source(HEADER + SEEN + FIRST_UNSEEN + more), words=True).classes for more in ("", row)
    )
    np.testing.assert_array_equal(after.vectors[:6], before.vectors)
    assert after.phrases[:6] == before.phrases
    # weight over 10 to 50, horns, plain and striped; a blank is the mean of the seen classes.
    expected = [[0, 0, 1, 0], [0.5, 1, 0, 1], [1, 0, 1, 0], [0.4375, 1, 0.5, 0.5], [0.25, 0.5, 0, 1]]
    np.testing.assert_allclose(after.vectors[:5, :4], expected)


def test_an_unseen_row_is_encoded_as_one_added_later(source):
    data = source(HEADER + SEEN + "v,70,2,spotted; plain,[1 1],2\n")
    task = load_task(data, words=True)
    np.testing.assert_allclose(task.classes.vectors[5, :4], [1.5, 2, 0.5**0.5, 0])
    assert task.classes.phrases[5] == "weight 70, horns 2, coat spotted; plain, wings 2"
    assert "no seen class has, which teach nothing: spotted" in "".join(task.notes)
    assert "wings (no seen class has a value" in "".join(task.notes)
    again = load_task(data, encoding=task.classes.encoding).classes
    row = {"class": "v", "weight": 70, "horns": 2, "coat": ["spotted", "plain"], "sound": [1, 1], "wings": 2}
    for table in (again.take([5]), encode_rows([row], task.classes.encoding)):
        np.testing.assert_array_equal(table.vectors[0], task.classes.vectors[5])
        assert table.phrases[0] == task.classes.phrases[5]


def test_ratings_are_told_from_seen_classes(source):
    rows = [",".join([name, *[str(top)] * 8]) for name, top in zip("abcdeu", (0, 1, 2, 3, 4, 6), strict=True)]
    task = load_task(source("\n".join(["class,p,q,r,s,t,u,v,w", *rows])))
    assert task.classes.vectors[:, 0].tolist() == [0, 0.25, 0.5, 0.75, 1, 1.5]


@pytest.mark.parametrize(
    "rows", ["u,40,1,spotted,,\nv,40,1,patched,,\n", "u,900,1,plain,,\nv,9000,1,plain,,\n"]
)
def test_classes_that_only_unlearnt_values_tell_apart_are_named(source, rows, quick_fit):
    model = quick_fit(load_task(source(HEADER + SEEN + rows)), method="prototypes", gate="stacking")
    assert any("hardly tell" in warning and "'u' and 'v'" in warning for warning in model.report["warnings"])


def test_an_unseen_row_changes_no_trained_weight(source, quick_fit):
    before, after = (
        quick_fit(load_task(source(HEADER + SEEN + FIRST_UNSEEN + more))).network.scorer.get_weights()
        for more in ("", "v,9000,2,spotted,[90 -70],2\n")
    )
    assert before
    for first, second in zip(before, after, strict=True):
        np.testing.assert_array_equal(first, second)
