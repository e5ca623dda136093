import csv
import io
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zslkeras.data import encode_rows, input_columns
from zslkeras.data.names import match_name
from zslkeras.data.reading import read_text
from zslkeras.data.tables.reading import check_table, read_class_table
from zslkeras.data.writing import write_csv
from zslkeras.support.errors import InputError

CLEAN = """class,weight,swims,coat
zebra,1100.5,no,striped
Père deer,100.5,yes,plain
tiger,350.5,,striped
"""
# weight, swims, coat: plain, coat: striped, and the value that all share.
VECTORS = [[1, 0, 0, 1, 1], [0, 1, 1, 0, 1], [0.25, 0.5, 0, 1, 1]]
ROWS = [
    ["class", "weight", "swims", "coat"],
    ["zebra", 1100.5, False, "striped"],
    ["Père deer", 100.5, True, "plain"],
    ["tiger", 350.5, None, "striped"],
]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "classes.csv").write_bytes(text.encode(encoding))
        return tmp_path / "classes.csv"

    return save


def workbook(path, rows, edit=lambda book: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    edit(book)
    book.save(path)
    return path


def assert_clean(table):
    assert [match_name(name) for name in table.names] == ["zebra", "père deer", "tiger"]
    np.testing.assert_allclose(table.vectors, VECTORS, atol=1e-6)


def test_mixed_kinds(saved):
    table = read_class_table(saved(CLEAN))
    assert_clean(table)
    assert table.columns == ("weight", "swims", "coat: plain", "coat: striped", "")
    assert check_table(saved(CLEAN), None).notes == (
        "classes.csv: 3 classes, 3 columns.",
        "  number: weight (100.5 to 1100.5)",
        "  yes/no: swims",
        "  category: coat (plain, striped)",
        "  unknown: 1 cell, each taken as its column's mean",
    )


SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
AS_PEOPLE_SAVE = {
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1100", "1.100"),
    "thousands commas": CLEAN.replace("1100.5", '"1,100.5"'),
    "thousands spaces": SEMICOLONS.replace("1100", "1\u202f100"),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "titles": "Animals, 2024\nName:,Ann\n\n" + CLEAN,
    "titles with commas": "Animals, large\nZoo, east\n" + SEMICOLONS.replace("class", "animal"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "padding": CLEAN.replace(",", " , "),
    "upper case": CLEAN.upper(),
    "underscores": CLEAN.replace("Père deer", "père_Deer"),
    "no title over names": CLEAN.removeprefix("class"),
    "pandas index": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "ids": "".join(
        f"{n or 'ID'},{line}\n" for n, line in enumerate(CLEAN.replace("class", "a").splitlines())
    ),
    "label numbers": "".join(f"{line},{n or 'label'}\n" for n, line in enumerate(CLEAN.splitlines())),
    "units": CLEAN.replace(".5", ".5 kg"),
    "unknown spelt out": CLEAN.replace(",,", ",N/A,"),
    "booleans": CLEAN.replace("yes", "TRUE").replace("no", "FALSE"),
    "plus and minus": CLEAN.replace("yes", "+").replace("no", "-"),
    "full stop": CLEAN.replace("no,striped", "no,Striped."),
    "totals": CLEAN + "Total,1551.5,,\n",
    "footnote": CLEAN + "\nWeights are those of adult males\n",
    "header again": CLEAN.replace("tiger", "class,weight,swims,coat\ntiger"),
}


@pytest.mark.parametrize("variant", AS_PEOPLE_SAVE)
def test_tables_as_people_save_them(saved, variant):
    assert_clean(read_class_table(saved(AS_PEOPLE_SAVE[variant])))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["Père deer", "ñandú", "Weißstorch", "bjørn", "Grevy’s zebra", "½ size"])
def test_encodings(saved, encoding, name):
    checked = check_table(saved(CLEAN.replace("Père deer", name), encoding), None)
    assert checked.names == ("zebra", name, "tiger")
    np.testing.assert_allclose(checked.encode().vectors, VECTORS, atol=1e-6)
    assert ("Windows-1252" in checked.notes[-1]) == (encoding == "cp1252")


@pytest.mark.parametrize("start", ["", '"', "#", "\t", "é", "→"])
@pytest.mark.parametrize("text", ["zebra\r\n→\r\nbat\r\n🦓\r\ndeer\r\n", "£5\n£5\n½ size\n", "✓;猫cat\n"])
def test_utf8_is_read_as_such_however_odd_it_looks(saved, start, text):
    assert read_text(saved(start + text)) == (start + text, "utf_8")


def test_workbook_with_a_title_a_cover_sheet_and_merged_cells(tmp_path):
    def edit(book):
        book.active.merge_cells("A1:D1")
        book.active.merge_cells("D4:D5")
        book.create_sheet("About", 0).append(["Made by", "Ann"])

    table = read_class_table(
        workbook(tmp_path / "t.xlsx", [["Animals"], [], *ROWS[:2], ROWS[3], ROWS[2]], edit)
    )
    assert_clean(table.take(np.array([0, 2, 1])))


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [("B2", "=1+1", "B2 holds a formula"), ("B2", "#DIV/0!", "row 2.*error"), ("XFD999999", 1, "XFD999999")],
)
def test_workbook_faults(tmp_path, cell, value, message):
    with pytest.raises(InputError, match=message):
        read_class_table(
            workbook(tmp_path / "t.xlsx", ROWS, lambda book: book.active.__setitem__(cell, value))
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "ZEBRA,1,no,plain\n", "row 5.*'ZEBRA' repeats 'zebra' of row 2"),
        (CLEAN + "quagga,1100.5,No,Striped\n", r"'zebra' \(row 2\) = 'quagga' \(row 5\)"),
        (CLEAN + "okapi,,,\n", "row 5.*'okapi' has no values"),
        (CLEAN + ",1,no,plain\n", "row 5.*no name"),
        (CLEAN.replace("350.5", "heavy"), "row 4, column 'weight': 'heavy'"),
        (CLEAN.replace("350.5", "inf"), "row 4, column 'weight': 'inf'"),
        (CLEAN.replace(".5", " kg").replace("350 kg", "350 lb"), "row 4.*'350 lb'.*'kg'"),
        (CLEAN.replace("350.5", "500 g"), "row 4.*'500 g'.*no unit"),
        (CLEAN.replace(",,", ",7,"), "row 4, column 'swims': '7'"),
        (CLEAN.replace("350.5", "1e308"), "row 4, column 'weight'"),
        (CLEAN.replace(",,", ",yse,"), "row 4, column 'swims': 'yse'"),
        (CLEAN.replace("yes", "x").replace(",no", ","), "row 2, column 'swims'.*Write `no`"),
        (CLEAN.replace("350.5,", "350,5,no"), "row 4: 5 cells"),
        (CLEAN.replace("plain", '"plain'), "row 3.*never closed"),
        (CLEAN.replace("coat", "Swims"), "columns 3 and 4"),
        (CLEAN.replace("swims", ""), "column 3 has values but no name"),
        (CLEAN.partition("\n")[2], "no header"),
        ('class,weight\na,"1,234"\nb,7\n', "row 2.*could be 1.234 or 1234"),
        ("class;weight\na;1.234\nb;7\n", "row 2.*could be 1.234 or 1234"),
        ('class,e\na,"[1, 2]"\nb,"[3, 4]"\nc,"[1, 2, 3]"\n', "row 4.*3 numbers"),
        ("class,notes\na,x\nb,y\n", "no column that describes"),
        ("class\na\nb\n", "no column that describes"),
        ("class,weight\n", "no rows"),
        ("", "is empty"),
        ("\x89PNG\0\0\0\r", "not text"),
    ],
)
def test_faults_are_named(saved, text, message):
    with pytest.raises(InputError, match=f"(?s)classes.csv.*{message}"):
        read_class_table(saved(text))


def test_a_near_miss_among_categories_is_pointed_out(saved):
    notes = check_table(saved(CLEAN.replace(",,striped", ",,stripped")), None).notes
    assert "'striped' and 'stripped'" in notes[-1]


def test_several_categories_in_a_cell(saved):
    table = read_class_table(saved('class,colours\na,"black, white"\nb,White\nc,red; black\n'))
    half = 0.5**0.5
    np.testing.assert_allclose(table.vectors, [[half, 0, half], [0, 0, 1], [half, half, 0]])


def test_unit_length_keeps_proportional_rows_apart(saved):
    vectors = read_class_table(saved("class,x,y\na,0,0\nb,2,2\nc,4,4\n")).vectors
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert (unit @ unit.T)[np.triu_indices(3, 1)].max() < 0.97


def test_ratings_share_a_scale_that_measurements_do_not():
    full = {f"rating {letter}": 100 - 2 * n for n, letter in enumerate("abcdefgh")}
    others = {"rare": 5, "share": 0.5, "grams": 9000}
    rows = [
        {"class": "a", **full, **others, "metres": 4},
        {"class": "b", **dict.fromkeys(full | others, 0), "metres": 3},
    ]
    expected = [*(top / 100 for top in full.values()), 0.05, 1, 1, 1, 1]
    np.testing.assert_allclose(encode_rows(rows, None).vectors[0], expected)


def test_an_embedding_reads_alike_from_one_cell_or_many_columns(tmp_path):
    values = np.random.default_rng(0).normal(size=(5, 12)) * np.arange(1, 13)
    write_csv(tmp_path / "one.csv", ["class", "e"], [[f"c{n}", row.tolist()] for n, row in enumerate(values)])
    titles = [f"e_{n}" for n in range(12)]
    write_csv(tmp_path / "many.csv", ["class", *titles], [[f"c{n}", *row] for n, row in enumerate(values)])
    one, many = read_class_table(tmp_path / "one.csv"), read_class_table(tmp_path / "many.csv")
    np.testing.assert_allclose(one.vectors[:, :12], values / np.sqrt((values**2).sum() / 5), rtol=1e-5)
    np.testing.assert_allclose(many.vectors, one.vectors)
    assert input_columns(many.encoding) == [{"name": "e", "kind": "embedding", "size": 12}]
    np.testing.assert_allclose(read_class_table(tmp_path / "one.csv", many.encoding).vectors, one.vectors)


@pytest.mark.parametrize(("size", "unit"), [(8, 1000), (64, 0.001)])
def test_an_embedding_counts_for_eight_columns_whatever_its_size_and_unit(size, unit):
    rows = [{"class": name, "swims": on, "e": np.full(size, on * unit)} for name, on in (("a", 0), ("b", 1))]
    weights = encode_rows(rows, None).vectors.std(axis=0) ** 1.5
    assert weights[1:].sum() == pytest.approx(8 * weights[0], rel=1e-4)


@pytest.fixture
def encoding(saved):
    return json.loads(json.dumps(read_class_table(saved(CLEAN)).encoding, allow_nan=False))


def test_new_classes_are_encoded_as_the_old(saved, encoding):
    added = read_class_table(
        saved("COAT;extra;Class;swims;weight\nplain;1;horse;no;600,5\n;2;whale;yes;99999\n"), encoding
    )
    expected = [[0.5, 0, 1, 0, 1], [2, 1, 1 / 3, 2 / 3, 1]]
    np.testing.assert_allclose(added.vectors, expected, atol=1e-6)
    rows = [
        {"class": "horse", "weight": 600.5, "swims": False, "coat": ["plain"]},
        {"class": "whale", "weight": 99999, "swims": "yes"},
    ]
    np.testing.assert_allclose(encode_rows(rows, encoding).vectors, expected, atol=1e-6)


def test_new_classes_must_fit_the_model(saved, encoding):
    with pytest.raises(InputError, match=r"lacks 1 column of the model: weight\. Is it 'wieght'"):
        read_class_table(saved(CLEAN.replace("weight", "wieght")), encoding)
    with pytest.raises(InputError, match="Did you mean 'striped'"):
        encode_rows([{"class": "okapi", "coat": "stripy"}], encoding)
    with pytest.raises(InputError, match="no column 'caot'"):
        encode_rows([{"class": "okapi", "caot": "plain"}], encoding)


def test_input_columns(encoding):
    assert input_columns(encoding) == [
        {
            "name": "weight",
            "kind": "number",
            "low": 100.5,
            "high": 1100.5,
            "mean": pytest.approx(1551.5 / 3),
            "unit": "",
        },
        {"name": "swims", "kind": "yes/no"},
        {"name": "coat", "kind": "category", "categories": ["plain", "striped"]},
    ]


@st.composite
def tables(draw):
    letters = st.characters(categories=["Lu", "Ll", "Lo"], include_characters=" ,;\"'")
    words = draw(st.lists(st.text(letters, max_size=8), min_size=3, max_size=8))
    sizes = draw(
        st.lists(st.integers(-(10**6), 10**6), min_size=len(words), max_size=len(words), unique=True)
    )
    coats = st.sampled_from(["plain", "long hair", "plain; spotted"])
    return [
        (f"c{n}{word}", size / 100, draw(coats))
        for n, (word, size) in enumerate(zip(words, sizes, strict=True))
    ]


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(
    tables(),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
    st.sampled_from([1, 100]),
    st.randoms(use_true_random=False),
)
def test_dialect_units_and_row_order_change_no_vector(rows, separator, mark, unit, random):
    text = io.StringIO()
    written = [(name, f"{size * unit:.2f}".replace(".", mark), coat) for name, size, coat in rows]
    order = random.sample(range(len(rows)), len(rows))
    csv.writer(text, delimiter=separator).writerows([("class", "size", "coat"), *(written[n] for n in order)])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "t.csv").write_text(text.getvalue(), "utf-8", newline="")
        table = read_class_table(Path(folder, "t.csv")).take(np.argsort(order))
    sizes = np.array([size for _, size, _ in rows])
    assert list(table.names) == [" ".join(name.split()) for name, _, _ in rows]
    np.testing.assert_allclose(table.vectors[:, 0], (sizes - sizes.min()) / np.ptp(sizes), atol=1e-6)
    for column, values in zip(table.columns[1:-1], table.vectors.T[1:-1], strict=True):
        assert (values > 0).tolist() == [column.removeprefix("coat: ") in coat for _, _, coat in rows]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(
            [
                *',,,;\n\n"',
                "class",
                "a",
                "b",
                "1",
                "2.5",
                "1e999",
                "yes",
                "x",
                "-",
                "[1 2]",
                "id",
                "%",
                "total",
            ]
        ),
        max_size=30,
    )
)
def test_any_text_gives_finite_vectors_or_a_message(pieces):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "t.csv").write_text("".join(pieces))
        try:
            checked = check_table(Path(folder, "t.csv"), None)
            if all(column.kind != "text" for column in checked.columns):
                assert np.isfinite(checked.encode().vectors).all()
        except InputError as error:
            assert "t.csv" in str(error)


def numbered_table(classes, values):
    header = ",".join(["class", *(f"a{n}" for n in range(values))])
    return header + "".join(f"\nc{n}" + f",{n}" * values for n in range(classes))


@pytest.mark.parametrize(
    ("classes", "values", "limit"), [(20_001, 100, "20,000 classes"), (50, 8_193, "8,192")]
)
def test_tables_past_a_limit_are_refused_at_once(saved, classes, values, limit):
    path = saved(numbered_table(classes, values))
    start = time.process_time()
    with pytest.raises(InputError, match=limit):
        read_class_table(path)
    assert time.process_time() - start < 2


@pytest.mark.parametrize(("classes", "values"), [(20_000, 2), (3, 8_192)])
def test_tables_at_a_limit_are_read(saved, classes, values):
    assert read_class_table(saved(numbered_table(classes, values))).vectors.shape == (classes, values + 1)


def test_the_longest_embedding_fits_in_a_cell(tmp_path):
    values = np.random.default_rng(0).normal(size=(2, 8_192))
    write_csv(tmp_path / "t.csv", ["class", "e"], zip("ab", values.tolist(), strict=True))
    assert len(str(values[0].tolist())) > csv.field_size_limit()
    assert (check_table(tmp_path / "t.csv", None).values[0] == values).all()


def test_a_file_past_the_size_limit_is_not_opened(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    with pytest.raises(InputError, match="256 MB"):
        read_class_table(tmp_path / "big.csv")


def test_names_match_across_spellings():
    assert (
        len({match_name(n) for n in ("Black_footed", "black footed", " BLACK-footed", "black+footed")}) == 1
    )
    assert match_name("Pe\u0300re") == match_name("père") != match_name("pere")
    assert len({match_name(n) for n in ("A", "A+", "A-")}) == 3


def test_written_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "out.csv", ["image", "p"], [["=cmd()", -0.5], ["é, b", 1]])
    assert (tmp_path / "out.csv").read_bytes() == '\ufeffimage,p\r\n\'=cmd(),-0.5\r\n"é, b",1\r\n'.encode()
    with pytest.raises(InputError, match="cannot be written"):
        write_csv(tmp_path / "out.csv" / "below.csv", ["image"], [])


@pytest.mark.pretrained
def test_descriptions_of_like_animals_lie_close(saved):
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "vocab.txt")
    except OSError:
        pytest.skip("huggingface.co cannot be reached")
    table = read_class_table(
        saved(
            "class,description\nzebra,A wild horse with black and white stripes\n"
            "whale,A huge sea mammal that swims in the ocean and dives deep\npony,A small horse\n"
        )
    )
    np.testing.assert_allclose(np.linalg.norm(table.vectors, axis=1), 1, atol=1e-4)
    cosines = table.vectors @ table.vectors[2]
    assert cosines[0] > cosines[1] + 0.15
    alone = encode_rows([{"class": "pony", "description": "A small horse"}], table.encoding)
    np.testing.assert_allclose(alone.vectors[0], table.vectors[2], atol=1e-4)
