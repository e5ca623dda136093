"""Reading names, and what a fit makes of its options. No model is fitted."""

from dataclasses import replace

import pytest

from tests.conftest import generated_task
from zslkeras import InputError
from zslkeras.config.precedence import config_text, resolve
from zslkeras.config.settings import DataSource
from zslkeras.data.loading import kind_of, load_task, task_for
from zslkeras.data.prompts import spoken
from zslkeras.data.sources.name_lists import listed_names


def task_of(**options):
    return task_for(*resolve(options))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("001.Black_footed_Albatross", "black footed albatross"),
        ("n02085620-Chihuahua", "chihuahua"),
        ("03_tulip", "tulip"),
        ("10_of_clubs", "10 of clubs"),
        ("1.5 litre bottle", "1.5 litre bottle"),
        ("AnnualCrop", "annual crop"),
        ("McIntosh", "mcintosh"),
        ("A+", "a+"),
        ("A-", "a-"),
        ("Große_Kohlmeise", "große kohlmeise"),
        ("柴犬", "柴犬"),
    ],
)
def test_a_name_reads_as_its_words(name, words):
    assert spoken(name) == words


def test_names_come_typed_listed_or_in_a_file(tmp_path):
    (tmp_path / "names.txt").write_text("Class\r\ncafé, iced\r\n\r\n  red  fox \r\n", encoding="utf-16")
    for given in ('"café, iced", red fox', ["café, iced", "red fox"], tmp_path / "names.txt"):
        assert listed_names(given) == ["café, iced", "red fox"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("cat,,dog", "name 2 is empty"),
        ("", "name 1 is empty"),
        ("red fox,dog,Red_Fox", "'Red_Fox' repeats 'red fox'"),
        ("cat," + "long " * 40, "199 characters, over the limit of 150"),
        ("1. cat,2. cat", "both read as 'cat'"),
        ("cat", "2 classes or more"),
        ("missing.txt", "is not found"),
    ],
)
def test_bad_names_are_refused(names, message):
    with pytest.raises(InputError, match=message):
        task_of(names=names)


@pytest.mark.parametrize("text", ["class\nokapi\ntapir\n", "My animals\n\nName,\nokapi,\n\ntapir,\n"])
def test_a_table_may_hold_only_names(tmp_path, text):
    (tmp_path / "classes.csv").write_text(text)
    table = task_of(classes=tmp_path / "classes.csv").classes
    assert (table.names, table.vectors.shape) == (("okapi", "tapir"), (2, 0))


def test_a_list_with_no_header_is_not_taken_for_a_table(tmp_path):
    (tmp_path / "classes.csv").write_text("okapi\ntapir\nzebra\n")
    with pytest.raises(InputError, match="no header"):
        task_of(classes=tmp_path / "classes.csv")


def test_with_words_rows_may_be_blank_or_alike_and_are_put_in_words(tmp_path):
    (path := tmp_path / "classes.csv").write_text(
        "class,coat,horns\na,striped,yes\nb,striped,yes\nc,,\nd,plain,no\n"
    )
    assert task_of(classes=path).classes.phrases == (
        "coat striped, horns",
        "coat striped, horns",
        "",
        "coat plain",
    )
    with pytest.raises(InputError, match="'c' has no values"):
        task_of(classes=path, words=False)


def test_folders_and_further_names_make_one_table(shapes_folder):
    task = task_of(images=shapes_folder["images"], names="okapi,One solid blue circle")
    assert (len(task.classes), task.seen.sum()) == (49, 48)
    assert task.classes.names[task.seen.argmin()] == "okapi"
    with pytest.raises(InputError, match="needs --classes"):
        task_of(images=shapes_folder["images"], backbone="tiny")


@pytest.mark.parametrize(
    ("options", "overrides", "expected"),
    [
        ({"images": "x"}, {}, (True, "siglip2-base", "prototypes", "even")),
        ({"names": "a,b"}, {}, (True, "siglip2-base", "prototypes", "even")),
        ({"images": "x", "recipe": "best"}, {}, (True, "siglip2-base+dinov2-base", "prototypes", "even")),
        ({"images": "x", "words": False, "unseen_share": 0.5}, {}, (False, "dinov2-small", "ensemble", 0.5)),
        ({"images": "x", "backbone": "resnet50"}, {}, (False, "resnet50", "ensemble", "even")),
        ({"images": "x", "finetune": True}, {}, (False, "dinov2-small", "ensemble", "even")),
        ({"images": "x", "recipe": "paper"}, {}, (False, "resnet101", "setnet", "even")),
        ({"images": "x"}, {"features.close_up": True}, (False, "dinov2-small", "ensemble", "even")),
        ({"images": "x"}, {"features.size": 168}, (False, "dinov2-small", "ensemble", "even")),
        ({"features": "x.npz"}, {}, (False, "dinov2-small", "ensemble", "even")),
        ({"dataset": "cub"}, {}, (False, "dinov2-small", "ensemble", 0.5)),
        ({"dataset": "cub", "backbone": "siglip2-base"}, {}, (False, "siglip2-base", "ensemble", 0.5)),
        ({"dataset": "cub", "words": True}, {}, (True, "siglip2-base", "prototypes", 0.5)),
    ],
)
def test_defaults_follow_the_data_and_a_config_repeats_them(options, overrides, expected, tmp_path):
    source, settings = resolve(options, overrides)
    assert (settings.words, settings.backbone, settings.method, settings.unseen_share) == expected
    (tmp_path / "config.toml").write_text(config_text(source, settings))
    assert resolve({}, config=tmp_path / "config.toml")[1] == settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"words": True, "backbone": "resnet18"}, "needs a backbone with a text side"),
        ({"words": True, "finetune": True}, "--finetune"),
        ({"words": False, "about": "signs"}, "--about"),
        ({"backbone": "siglip2-large+dinov2-small"}, "one size"),
        ({"unseen_share": 1.5}, "unseen_share"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        resolve({"images": "x", **options})


def test_a_benchmarks_task_keeps_its_defaults_and_any_other_is_the_users_own():
    shapes = load_task(DataSource(dataset="shapes"))
    tasks = (shapes, replace(shapes, split=None), generated_task())
    assert [resolve({}, kind=kind_of(task))[1].words for task in tasks] == [False, True, False]
