"""Tables that could be read in more than one way."""

import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from zslkeras.data import encode_rows
from zslkeras.data.new_classes import joined
from zslkeras.data.tables.reading import check_names, check_table, read_class_table
from zslkeras.support.errors import InputError


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "classes.csv").write_text(text, "utf-8")
        return tmp_path / "classes.csv"

    return save


@pytest.fixture
def column(saved):
    """Check a table that has these cells in its second column, `x`."""

    def check(*cells, encoding=None):
        rows = "".join(f"c{n}\t{cell}\t{n * n}\n" for n, cell in enumerate(cells))
        return check_table(saved("class\tx\tother\n" + rows), encoding)

    return check


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("item,width,colour\nbottle,7,green\nlabel,5,white\ncan,6,grey\n", "bottle label can"),
        ("item,width,colour\nname,7,green\nbox,5,white\ncan,6,grey\n", "name box can"),
        ("item,width\nbottle,7\nclass,?\ncan,6\n", "bottle class can"),
        ("item,colour\nbottle,green\nlabel,white\ncan,white\n", "bottle label can"),
        (
            "taxon,rank,coat\nzebra,species,striped\nhorse,species,plain\nbear,genus,plain\n",
            "zebra horse bear",
        ),
        ("taxon,rank,legs\nbirds,class,2\nzebra,species,4\nbears,family,4\n", "birds zebra bears"),
        (",class,width\n0,bottle,7\n1,label,5\n2,can,6\n", "bottle label can"),
        ("label,width\nbottle,7\nlabel,5\ncan,6\n", "bottle label can"),
        ("class\nbottle\nlabel\ncan\n", "bottle label can"),
        ("Details,Values\nspecies,weight\nzebra,3\nhen,1\n", "zebra hen"),
        ("Made by,Ann\nOn,Monday\n\nname,coat\nzebra,striped\nhorse,plain\n", "zebra horse"),
        ("animal,0,1,2\nzebra,5,3,1\nhen,2,2,9\n", "zebra hen"),
        ("species,400,410\nzebra,5,3\nhen,2,2\n", "zebra hen"),
    ],
)
def test_the_header_is_never_a_class(saved, text, names):
    assert check_table(saved(text), None, words=True).names == tuple(names.split())


@pytest.mark.parametrize(
    "text",
    [
        "zebra,striped,savanna,grass\nhorse,plain,farm,hay\ntiger,Striped,jungle,meat\n",
        "zebra,350,striped,savanna\nhorse,520,plain,farm\n",
        "zebra,yes,striped,savanna\nhorse,no,plain,farm\n",
        "zebra,black; white,savanna\nbear,white,arctic\n",
        "zebra,A wild horse that has black stripes\npony,A small horse that children can ride\n",
        "zebra,species,350,striped\nhorse,species,520,plain\n",
        "item,colour\nbottle,green\nlabel,white\ncan,grey\n",
        "item\nbottle\nlabel\ncan\n",
    ],
)
def test_a_header_that_is_missing_or_in_doubt_is_refused(saved, text):
    with pytest.raises(InputError, match=r"(no header|row 1 or row 3 could be the header).*`class`"):
        check_table(saved(text), None, words=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class,width\nbottle,7\nlabel,5,flat\ncan,6\n", "row 3: 3 cells"),
        (
            "item,,width,colour\nbox,1,7,red\nlabel,2,5,white\ncan,4,6,grey\n",
            "column 2 has values but no name",
        ),
    ],
)
def test_a_faulty_header_is_not_passed_over_for_a_class(saved, text, message):
    with pytest.raises(InputError, match=message):
        check_table(saved(text), None)


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["10-15 cm", "12 – 18 cm", "30 cm-40 cm", "100 to 120 cm", "7 cm"], [12.5, 15, 35, 110, 7], "cm"),
        (["-5 to 10 °C", "-8--2 °C", "1e-1 °C"], [2.5, -5, 0.1], "°c"),
        (["1,5-2,5", "3", "1,250"], [2, 3, 1.25], ""),
        (["~10", "ca. 12", "approx. 5", "About 100", "≈15", "20 ± 2"], [10, 12, 5, 100, 15, 20], ""),
        (["10 kilograms", "1 kilogram", "30 Kilograms"], [10, 1, 30], "kilograms"),
        (["3 square metres", "12 square metres"], [3, 12], "square metres"),
        (["3 m²", "12 m2"], [3, 12], "m2"),
        (["10-20%", "45 %"], [15, 45], "%"),
    ],
)
def test_ranges_units_and_rough_numbers_are_numbers(column, cells, values, unit):
    table = column(*cells)
    assert (table.columns[0].kind, table.columns[0].unit) == ("number", unit)
    assert table.values[0].ravel().tolist() == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["~10", "<5", ">100"], "row 3, column 'x': '<5'.*Write a number or a range"),
        (["under 5", "more than 9"], "row 2, column 'x'.*Write a number"),
        (["10+", "20+", "5"], "row 2, column 'x'.*Write a number"),
        (["5 ft 3 in", "6 ft 1 in"], "row 2, column 'x'.*Write a number"),
        (["1/2", "3/4"], "row 2, column 'x'.*Write a number"),
        (["1 kilograms", "2 kilograms", "500 grams"], "row 4.*one unit"),
        (["1 m", "2 m", "5 ms"], "row 4.*one unit"),
        (["1-2 m", "50 cm-2 m"], "row 3"),
        (["AF", "EU", "NA"], "row 4, column 'x': NA could be a code.*Spell it out"),
        (["Fe", "Na", "Cu", "K"], "row 3, column 'x': NA could be a code"),
        (["[ 0.88  4.17 ... 3.01  2.37]", "[-0.2 ... 4.9]"], r"row 2, column 'x'.*leaves values.*tolist"),
        (["[0.1, 0.2]", "[0.1, 0.2, …"], "row 3.*leaves values"),
        (["tensor([0.1, 0.2])", "tensor([0.3, 0.2])"], "row 2.*tolist"),
    ],
)
def test_a_doubtful_cell_is_named_with_its_remedy(column, cells, message):
    with pytest.raises(InputError, match=message):
        column(*cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["4x4", "6x6"],
        ["2-toed", "3-toed"],
        ["type 1", "type 2"],
        ["2024-01-15", "2024-03-02"],
        ["1; 2", "2; 3"],
    ],
)
def test_codes_and_dates_stay_categories(column, cells):
    assert column(*cells).columns[0].kind == "category"


def test_na_among_words_is_unknown(column):
    assert np.isnan(column("red", "tan", "NA").values[0][2]).all()


@pytest.mark.parametrize("names", [("001.Zebra", "002.Horse"), ("1.5 litre", "2.25 litre"), ("1.5", "2.5")])
def test_only_number_columns_tell_the_decimal_mark(saved, names):
    text = "class;id;height\n{};1.1;1,375\n{};1.2;1,6\n".format(*names)
    assert check_table(saved(text), None).values[0].ravel().tolist() == [1.375, 1.6]


@pytest.mark.parametrize(
    ("cells", "is_noted"),
    [
        ("small,medium,large,very large", True),
        ("S,M,XL", True),
        ("never,often,always", True),
        ("red,tan,blue", False),
    ],
)
def test_grades_get_a_note(column, cells, is_noted):
    assert any("Numbers would keep the order" in note for note in column(*cells.split(",")).notes) == is_noted


@pytest.mark.parametrize(
    "pair", ["✓ x", "✔ X", "si no", "sim não", "ja nee", "sim no", "tak no", "y t", "x y", "n f"]
)
@pytest.mark.parametrize("order", ["0111", "0001", "0101"])
def test_two_marks_are_two_values(column, pair, order):
    values = column(*(pair.split()[int(which)] for which in order)).values[0]
    assert [str(int((row != values[0]).any())) for row in values] == list(order)


@pytest.mark.parametrize(
    "cell", ["black/white", "Black / white", "black and white", "black & white", "black, and white"]
)
def test_joined_categories_are_each_a_category(column, cell):
    table = column(cell, "white", "n/a")
    assert table.columns[0].categories == ["black", "white"]
    np.testing.assert_allclose(table.values[0], [[0.5**0.5] * 2, [0, 1], [np.nan] * 2])


def test_an_earlier_model_encodes_rows_as_at_its_fit():
    colours, lengths = ["black", "black and white", "black/white", "white"], ["10 15 cm", "~3"]
    columns = [
        {"name": "colour", "kind": "category", "size": 4, "categories": colours, "mean": [0.25] * 4},
        {"name": "length", "kind": "category", "size": 2, "categories": lengths, "mean": [0.5] * 2},
        {
            "name": "cover",
            "kind": "number",
            "low": 0.2,
            "high": 0.7,
            "offset": 0.2,
            "scale": 0.5,
            "mean": [0.4],
        },
    ]
    rows = [
        {"class": "a", "colour": "Black/White", "length": "10-15 cm", "cover": 0.45},
        {"class": "b", "colour": "black and white", "length": "~3", "cover": "45%"},
    ]
    expected = [[0, 0, 1, 0, 1, 0, 0.5], [0, 1, 0, 0, 0, 1, 0.5]]
    np.testing.assert_allclose(encode_rows(rows, {"columns": columns}).vectors, expected)


ANIMALS = "class,swims,legs,weight,coat\nzebra,no,4,350,striped\nduck,yes,2,1.5,plain\notter,yes,4,9,plain\n"


@pytest.mark.parametrize(
    "footer",
    [
        "Summe,2,10,360.5,",
        "合計,,10,360.5,-",
        ",,10,360.5,",
        "Total,,10,,",
        "Keskiarvo,0.67,3.33,120.17,",
        "Gesamt,,10,360.5,3\nMittel,,3.3,120.2,\n\nWeights are those of adult males",
    ],
)
def test_totals_are_told_by_their_values(saved, footer):
    table = check_table(saved(ANIMALS + footer), None)
    assert table.names == ("zebra", "duck", "otter")
    assert "Rows from 5 on were left out" in table.notes[-1]


@pytest.mark.parametrize(
    "text",
    [
        "class,a,b\nexcellent,yes,3\npoor,no,4\ngood,yes,9\naverage,no,1",
        "class,a,b\nexcellent,5,5\npoor,1,2\ngood,4,3\naverage,3,3",
        "class,a,b,c\nred,1,0,0\ngreen,0,1,0\nblue,0,0,1\nwhite,1,1,1",
        "class,sides\nline,1\nangle,2\ntriangle,3\nhexagon,6",
        ANIMALS + "total,,4,20,",
        ANIMALS + "seal,yes,10,360.5,plain",
    ],
)
def test_a_last_row_that_holds_no_totals_is_a_class(saved, text):
    assert len(check_table(saved(text), None).names) == 4


@pytest.mark.parametrize("name", ["total", "sum", "average", "mean", "#1", "# 2", "class", "label"])
def test_a_given_name_is_never_a_header_or_a_footer(name):
    for names in (("cat", "dog", name), (name, "cat", "dog")):
        assert check_names(names, "--names").names == names
        assert encode_rows([{"class": n, "x": i} for i, n in enumerate(names)], None).names == names


def percent_workbook(path, values, shown):
    book = openpyxl.Workbook()
    book.active.append(["class", "cover"])
    for row, value in enumerate(values, start=2):
        book.active.append([f"w{row}", value])
        book.active.cell(row, 2).number_format = shown
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([0.45, 1.2], "0%"),
        ([0.45, 1.2], "0.0 %"),
        ([45, 120], '0"%"'),
        ([45, 120], "General"),
        (["45%", "120%"], "0%"),
    ],
)
def test_a_workbooks_percentages_are_those_of_a_csv(saved, tmp_path, values, shown):
    encoding = read_class_table(saved("class,cover\na,20%\nb,70%\n")).encoding
    added = read_class_table(percent_workbook(tmp_path / "t.xlsx", values, shown), encoding)
    assert added.vectors[:, 0].tolist() == [0.5, 2]


def test_a_csvs_percentages_are_those_of_a_workbook(saved, tmp_path):
    encoding = read_class_table(percent_workbook(tmp_path / "t.xlsx", [0.2, 0.7], "0.00%")).encoding
    assert read_class_table(saved("class,cover\na,45%\n"), encoding).vectors[0, 0] == 0.5


def test_percentages_in_an_open_document(tmp_path):
    def row(name, cell):
        first = f'<table:table-cell office:value-type="string"><text:p>{name}</text:p></table:table-cell>'
        return (
            f"<table:table-row>{first}<table:table-cell {cell}</text:p></table:table-cell></table:table-row>"
        )

    rows = row("class", 'office:value-type="string"><text:p>cover')
    rows += row("a", 'office:value-type="percentage" office:value="0.455"><text:p>46%')
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml", f'<document><table:table table:name="One">{rows}</table:table></document>'
        )
    assert check_table(tmp_path / "t.ods", None).notes[1] == "  number: cover (45.5 to 45.5 %)"


def test_a_bare_fraction_for_a_column_of_percentages_is_refused(column):
    encoding = column("20%", "90%").encode().encoding
    with pytest.raises(InputError, match=r"row 2, column 'x': 0\.45 could be 0\.45% or 45%"):
        column("0.45", "0.2", encoding=encoding)
    with pytest.raises(InputError, match=r"row 2.*'45%'.*has no unit"):
        column("45%", encoding=column("20", "90").encode().encoding)


def test_a_column_of_0_and_1_later_takes_a_2_but_one_of_yes_and_no_does_not(column):
    counts, answers = (column(*cells).encode().encoding for cells in (("0", "1", "?"), ("no", "yes")))
    added = column("2", "yes", "0", encoding=counts | {"words": True}).encode()
    assert added.vectors[:, 0].tolist() == [2, 1, 0]
    assert added.phrases == ("x 2, other 0", "x, other 1", "other 4")
    with pytest.raises(InputError, match="row 2, column 'x': '2'"):
        column("2", encoding=answers)


@pytest.mark.pretrained
def test_descriptions_that_differ_too_late_are_refused_for_that(saved):
    start = "a large grey animal " * 80
    text = f"class,description\nhen,a small bird\nrhino,{start}with a horn\n"
    with pytest.raises(InputError, match=r"(?s)past the text model's limit.*'rhino' \(row 3\) = 'hippo'"):
        read_class_table(saved(f"{text}hippo,{start}that swims\n"))
    with pytest.raises(InputError, match="past the text model's limit"):
        check_table(saved(f"{text}cow,a farm animal\nhippo,{start}that swims\n"), None).learnt_from(
            [0, 1, 2]
        ).encode()
    known = read_class_table(saved(text))
    with pytest.raises(InputError, match="past the text model's limit"):
        joined(known, encode_rows([{"class": "hippo", "description": f"{start}that swims"}], known.encoding))


def test_the_manual_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/tables.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    (table,) = re.findall(r"```csv\n(class,.*?)```", manual, re.DOTALL)
    Path("animals.csv").write_text(table, "utf-8")
    printed = "\n".join(check_table(Path("animals.csv"), None).notes)
    assert f"```text\n{printed}\n```" in manual
    names = {}
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0], names)
    assert names["added"].names == ("two_solid_red_circle",)
