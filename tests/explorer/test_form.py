import pytest

from zslkeras.data import encode_rows
from zslkeras.explorer.form import ClassForm, FieldError, checked_name, typed_names

ANIMALS = [
    {"class": "zebra", "coat": "black; white", "hooves": "yes", "weight": "350 kg", "code": [1, -2, 3]},
    {"class": "fox", "coat": "red", "hooves": "no", "weight": "6 kg", "code": [0.5, 2, -1]},
]
WIDE = [
    {**row, **{f"trait {chr(97 + i)}": 1 + i + 10 * n for i in range(20)}} for n, row in enumerate(ANIMALS)
]


def read(rows, start=None, is_edit=False, **typed):
    """The cells that a form gives for what was typed under each column's name."""
    form = ClassForm(encode_rows(rows, None))
    cells = {} if start is None else form.cells_of(start)
    key_of = {column.name: key for key, column in form.fields.items()}
    entries = form.entries(cells if is_edit else {}) | {
        key_of.get(name, name): own for name, own in typed.items()
    }
    return form.read(entries, cells, is_edit)


def test_each_kind_of_column_gives_a_cell_as_a_table_has_it():
    assert read(ANIMALS) == {}
    assert read(ANIMALS, coat=["red", "white"], hooves=["no"], weight=["250"], code=["[1, 0, 2]"]) == {
        "coat": "red; white",
        "hooves": "no",
        "weight": "250 kg",
        "code": "[1, 0, 2]",
    }


def test_an_edit_gives_only_what_changed():
    assert read(ANIMALS, 0, True) == {}
    assert read(ANIMALS, 0, True, coat=["black"], weight=[" "]) == {"coat": "black", "weight": ""}


def test_a_wide_table_is_described_by_what_the_class_has_and_lacks():
    cells = read(WIDE, 0, has=["trait a"], lacks=["hooves", "weight", "coat: black"])
    assert cells == {"trait a": "11", "hooves": "no", "weight": "6 kg", "coat": "white"}
    with pytest.raises(FieldError, match="both Has and Lacks"):
        read(WIDE, has=["hooves"], lacks=["hooves"])


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (
            {"weight": ["heavy"]},
            "“heavy” will not do for weight. Write a number; the other classes have 6 to 350 kg.",
        ),
        ({"code": ["[1]"]}, "“[1]” will not do for code. Write 3 numbers, as in [0.1, 0.2, …]."),
    ],
)
def test_an_error_speaks_of_the_form_and_not_of_rows(typed, message):
    with pytest.raises(FieldError) as caught:
        read(ANIMALS, **typed)
    assert str(caught.value) == message


def test_a_name_that_an_update_would_take_for_another_class_is_refused():
    with pytest.raises(FieldError, match=r"017\.Cardinal"):
        checked_name("cardinal", ["001.Albatross", "017.Cardinal"])


def test_names_are_typed_on_lines_or_between_commas():
    assert typed_names("dog, cat,, Cat") == ["cat", "dog"]
    assert typed_names("salt, coarse\r\n\r\n pepper ") == ["pepper", "salt, coarse"]
