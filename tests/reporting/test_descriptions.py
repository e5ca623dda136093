import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from zslkeras.data import ClassTable, encode_rows
from zslkeras.data.tables.scaling import attribute_encoding
from zslkeras.explain.attributes import attributes_of
from zslkeras.reporting.similar_classes import closest_pairs

ANIMALS = [
    {"class": "zebra", "coat": "black; white", "hooves": "yes", "weight": "350 kg"},
    {"class": "fox", "coat": "red", "hooves": "no", "weight": "6.5 kg"},
    {"class": "whale", "coat": "", "hooves": "", "weight": "30000 kg"},
]


def test_vectors_read_back_as_the_cells_they_came_from():
    table = encode_rows(ANIMALS, None)
    zebra, fox, whale = table.vectors
    attributes = attributes_of(table)
    assert [attribute.contrast(zebra, fox) for attribute in attributes] == [
        ("black and white", "red"),
        ("yes", "no"),
        ("350 kg", "6.5 kg"),
    ]
    assert [attribute.contrast(whale, fox)[0] for attribute in attributes] == [
        "unknown",
        "maybe",
        "30,000 kg",
    ]


def test_a_benchmarks_attributes_read_back_in_proportion():
    ratings = np.random.default_rng(0).uniform(0, 100, (10, 30))
    encoding = attribute_encoding([f"a{i}" for i in range(30)], ratings)
    vectors = encoding.vectors(list(ratings.T[..., None]))
    attributes = attributes_of(ClassTable(tuple("abcdefghij"), vectors, encoding.labels, encoding.to_json()))
    cells = {attribute.column.name: attribute.cell(vectors[3]) for attribute in attributes}
    np.testing.assert_allclose(list(cells.values()), ratings[3], rtol=0.25)
    again = encode_rows([{"class": "copy", **cells}], encoding.to_json())
    np.testing.assert_allclose(again.vectors[0], vectors[3], atol=1e-6)
    assert attributes[0].contrast(vectors[vectors[:, 0].argmax()], vectors[vectors[:, 0].argmin()]) == (
        "more",
        "less",
    )


def table_with_twins(classes, width):
    """Classes 1 and 7 differ only in value 2."""
    vectors = np.random.default_rng(0).normal(size=(classes, width)).astype("float32")
    vectors[7] = vectors[1]
    vectors[[1, 7], 2] = 0.5, 0.25
    return ClassTable(tuple(map(str, range(classes))), vectors, tuple(f"v{i}" for i in range(width)))


def test_the_closest_pairs_are_those_that_scipy_finds():
    table = table_with_twins(30, 12)
    distances = pdist(table.vectors / np.linalg.norm(table.vectors, axis=1, keepdims=True))
    matrix = squareform(distances / np.sqrt(np.mean(distances**2))) + 9 * np.eye(30)
    pairs, too_alike = closest_pairs(table, np.arange(10), 100)
    assert len({frozenset((p.first, p.second)) for p in pairs}) == len(pairs)
    assert {frozenset((p.first, p.second)) for p in pairs} == {
        frozenset((i, matrix[i].argmin())) for i in range(10)
    }
    assert [p.distance for p in pairs] == pytest.approx(
        sorted(matrix[p.first, p.second] for p in pairs), abs=1e-5
    )
    assert [p.too_alike for p in pairs[:2]] == [True, False]
    assert (too_alike, pairs[0].differences) == (2, ["v2: 0.5 vs 0.25"])


def test_twins_are_found_in_a_table_too_large_to_compare_exactly():
    pairs, too_alike = closest_pairs(table_with_twins(2500, 500), np.arange(2500), 3)
    assert (pairs[0].first, pairs[0].second, too_alike) == (1, 7, 2)
