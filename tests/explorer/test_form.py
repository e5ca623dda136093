from types import SimpleNamespace

import gradio as gr
import pytest

from zslkeras import InputError
from zslkeras.data import encode_rows
from zslkeras.explain.attributes import attributes_of
from zslkeras.explorer.form import ClassForm

ANIMALS = [
    {"class": "zebra", "coat": "black; white", "hooves": "yes", "weight": "350 kg", "code": [1, -2, 3]},
    {"class": "fox", "coat": "red", "hooves": "no", "weight": "6 kg", "code": [0.5, 2, -1]},
]
WIDE = [
    {**row, **{f"trait {chr(97 + i)}": 1 + i + 10 * n for i in range(20)}} for n, row in enumerate(ANIMALS)
]


def described(rows, **entries):
    """The vector of the class that these entries, named by their labels, describe."""
    table = encode_rows(rows, None)
    with gr.Blocks(analytics_enabled=False):
        form = ClassForm(
            SimpleNamespace(
                reads_names=False, classifier=SimpleNamespace(classes=table), attributes=attributes_of(table)
            )
        )
    by_label = {control.label.replace(" ", "_"): control for control in form.controls if control.visible}
    row = form.row(form.blank() | {by_label[label]: value for label, value in entries.items()})
    return row and encode_rows([row], table.encoding).vectors[0]


def written(rows, cells):
    return pytest.approx(
        encode_rows([{"class": "x", **cells}], encode_rows(rows, None).encoding).vectors[0], abs=1e-5
    )


def test_a_blank_form_describes_nothing():
    assert described(ANIMALS, Name="okapi") is None


def test_each_kind_of_column_is_read_as_in_a_table():
    entries = {"coat": ["red", "white"], "hooves": "no", "weight": "250", "code": "[1, 0, 2]"}
    assert described(ANIMALS, **entries) == written(ANIMALS, {**entries, "weight": "250 kg"})
    assert described(ANIMALS, hooves="yes") == written(ANIMALS, {"hooves": "yes"})


def test_blanks_come_from_the_class_started_from():
    assert described(ANIMALS, Start_from="zebra", weight="0") == written(ANIMALS, {**ANIMALS[0], "weight": 0})
    with pytest.raises(InputError, match="differs from zebra"):
        described(ANIMALS, Start_from="zebra")


def test_a_wide_table_is_described_by_what_the_class_has_and_lacks():
    vector = described(WIDE, Start_from="zebra", Has=["trait a"], Lacks=["hooves", "weight", "coat: black"])
    assert vector == written(WIDE, {**WIDE[0], "trait a": 11, "hooves": "no", "weight": 6, "coat": "white"})
    assert described(WIDE, Has=["coat: red"]) == written(WIDE, {"coat": "red"})
