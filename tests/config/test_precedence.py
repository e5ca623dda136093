import pytest

from zslkeras.config.precedence import config_text, parse_assignments, resolve
from zslkeras.support.errors import InputError


def test_set_beats_options_which_beat_the_file_which_beats_the_recipe(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text('recipe = "paper"\nseed = 1\nshots = 5\ngate = "none"\n[setnet]\nmaps = 2\n')
    _, settings = resolve({"seed": 2, "shots": 6, "method": None}, parse_assignments(["shots = 7"]), config)
    assert (settings.method, settings.gate, settings.seed, settings.shots) == ("setnet", "none", 2, 7)
    assert (settings.setnet.maps, settings.setnet.hidden) == (2, 1024)


def test_a_written_config_repeats_the_run_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "unseen.txt").write_text("a\n")
    odd = 'pho"tos\n[thaw]\\'
    source, settings = resolve({"images": odd, "classes": "t.csv", "unseen": "unseen.txt", "recipe": "paper"})
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.toml").write_text(config_text(source, settings))
    monkeypatch.chdir(tmp_path / "model")
    again, same = resolve({}, config="config.toml")
    assert same == settings
    assert (again.images, again.unseen) == (tmp_path / odd, str(tmp_path / "unseen.txt"))


def test_shapes_trains_tiny_unless_told_otherwise():
    assert resolve({"dataset": "shapes"})[1].backbone == "tiny"
    assert resolve({"dataset": "shapes", "backbone": "resnet18"})[1].thaw.blocks == 2


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("setnet.mapz=3", "Unknown setting 'setnet.mapz'. Did you mean 'setnet.maps'"),
        ("fnr=0.1", "Did you mean 'id3m.fnr'"),
        ("setnet.maps=many", "setnet.maps should be a valid integer.*'many'"),
        ("id3m.fnr=11", "id3m.fnr should be less than 1"),
        ("setnet.rate=nan", "setnet.rate should be a finite number"),
        ("validation.folds=0", "greater than 0 or 'auto'"),
        ("backbone=resnet5", "Did you mean 'resnet50'"),
        ("backbone=3", "backbone should be a valid string"),
        ("method=setnt", "Did you mean 'setnet'"),
        ("gate=firm", "'soft', 'hard', 'stacking' or 'none'"),
        ("setnet=3", "setnet should be"),
        ("setnet.maps", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named_with_its_remedy(assignment, message):
    with pytest.raises(InputError, match=message):
        resolve({}, parse_assignments([assignment]))


def test_one_shot_refuses_the_hard_gate():
    with pytest.raises(InputError, match="--gate soft"):
        resolve({"shots": 1, "gate": "hard"})
