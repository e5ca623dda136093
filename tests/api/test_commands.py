import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest

import zslkeras
from zslkeras.cli import main
from zslkeras.data.sources.drawing import draw_shapes
from zslkeras.extraction.cache import cache_entries

NO_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None; from zslkeras.cli import main; main()"


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments, **options):
        flags = [str(part) for name, value in options.items() for part in (f"--{name}", value)]
        monkeypatch.setattr(sys, "argv", ["zslkeras", *map(str, arguments), *flags])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def photos(shapes_folder):
    return sorted(shapes_folder["images"].glob("*/000.png"))


def test_a_fit_leaves_a_whole_folder(image_model):
    names = {path.name for path in image_model.folder.iterdir()}
    assert names == {"model.keras", "config.toml", "report.json", "report.html", "logs", "1"}
    assert json.loads((image_model.folder / "report.json").read_text()) == image_model.report
    assert image_model.report["test"]["h"] > 50


def test_evaluate_repeats_the_report_and_writes_the_scores(command, image_model, shapes_folder, tmp_path):
    code, out, _ = command(
        "evaluate", image_model.folder, "--json", scores=tmp_path / "s.npz", **shapes_folder
    )
    assert code == 0
    assert json.loads(out)["test"] == image_model.report["test"]
    stored = np.load(tmp_path / "s.npz")
    unseen = ~stored["seen"][stored["labels"]]
    guesses = np.where(stored["seen"], -np.inf, stored["scores"][unseen]).argmax(axis=1)
    assert 100 * np.mean(guesses == stored["labels"][unseen]) == pytest.approx(
        image_model.report["test"]["zsl"]
    )


def test_evaluate_never_scores_an_image_the_model_learnt_from(command, image_model, shapes_folder, tmp_path):
    everything = sorted(shapes_folder["images"].glob("*/*.png"))
    rows = [f"{path},{path.parent.name},test" for path in everything]
    (tmp_path / "all.csv").write_text("\n".join(["path,class,split", *rows]))
    code, out, err = command(
        "evaluate", image_model.folder, images=tmp_path / "all.csv", classes=shapes_folder["classes"]
    )
    assert code == 0
    assert f"Left out {image_model.report['dataset']['training_images']} test images" in err
    assert f"{image_model.report['test']['h']:.1f}" in out


def test_evaluate_scores_every_image_of_fresh_data(image_model, shapes_folder, tmp_path):
    rng = np.random.default_rng(5)
    for name in image_model.classes.names[:2]:
        count, texture, colour, shape = name.split("_")
        (tmp_path / name).mkdir()
        for i in range(6):
            draw_shapes(shape, colour, texture, count, rng)[0].save(tmp_path / name / f"{i}.png")
    report = image_model.evaluate(images=tmp_path, classes=shapes_folder["classes"], verbose=False)
    assert report["dataset"]["test_images"] == 12


def test_the_model_file_alone_predicts_in_a_new_process(image_model, photos, tmp_path, monkeypatch):
    shutil.copy(image_model.folder / "model.keras", tmp_path)
    # No cache can be made below a file.
    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path / "model.keras" / "cache"))
    script = "import sys; sys.modules['keras_hub'] = sys.modules['huggingface_hub'] = None; import zslkeras.__main__"
    arguments = ["predict", tmp_path / "model.keras", *photos[:2], "--json"]
    finished = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert list(map(json.loads, finished.stdout.splitlines())) == [
        p.to_json() for p in image_model.predict(photos[:2], precision="auto")
    ]


@pytest.mark.parametrize("count", [2, 48])
def test_predict_reports_unreadable_images_and_goes_on(
    command, image_model, photos, tmp_path, monkeypatch, count
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=cmd.png").write_bytes(photos[0].read_bytes()[:150])
    (tmp_path / "empty.png").touch()
    files = ["=cmd.png", *photos[: count // 2], "empty.png", *photos[count // 2 : count], "absent.png"]
    code, _, err = command("predict", image_model.folder, *files, top=2, csv="out.csv")
    assert code == 2
    assert f"3 of {count + 3} images" in err
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["image"] for row in rows] == ["'=cmd.png", *map(str, files[1:])]
    one_by_one = [image_model.predict(photo)[0].classes[0] for photo in photos[:count]]
    assert [row["class_1"] for row in rows if not row["error"]] == one_by_one


def test_predict_takes_pixels_and_can_keep_to_one_side(image_model, photos):
    picture = PIL.Image.open(photos[0])
    forms = image_model.predict([photos[0], photos[0].read_bytes(), picture, np.asarray(picture)])
    assert all(p.probabilities == forms[0].probabilities for p in forms)
    (unseen,) = image_model.predict(photos[0], top=100, only="unseen")
    assert set(unseen.classes) == set(np.array(image_model.classes.names)[~image_model.seen])
    assert sum(unseen.probabilities) == pytest.approx(1)


def test_pictures_like_nothing_in_the_table_are_unknown(image_model, photos):
    noise = np.random.default_rng(0).integers(256, size=(4, 64, 64, 3)).astype("uint8")
    assert all(p.unknown for p in image_model.predict(noise))
    assert np.mean([p.unknown for p in image_model.predict(photos)]) < 0.1


def test_add_classes_with_photos(command, image_model, tmp_path):
    known = set(image_model.classes.names)
    name = next(n for s in ("circle", "square", "cross") if (n := f"one_solid_red_{s}") not in known)
    (tmp_path / "new.csv").write_text(
        f"Count;Class;Colour;Shape;Texture\none;[b]né;red;{name.split('_')[-1]};solid\n"
    )
    rng = np.random.default_rng(0)
    drawn = [draw_shapes(name.split("_")[-1], "red", "solid", "one", rng)[0] for _ in range(15)]
    (tmp_path / "photos" / "[b]né").mkdir(parents=True)
    for i, picture in enumerate(drawn[:5]):
        picture.save(tmp_path / "photos" / "[b]né" / f"{i}.png")
    before = (image_model.folder / "model.keras").read_bytes()

    options = {"classes": tmp_path / "new.csv", "images": tmp_path / "photos", "out": tmp_path / "new"}
    assert command("add-classes", image_model.folder, **options)[0] == 0
    assert (image_model.folder / "model.keras").read_bytes() == before
    refined, described = zslkeras.load(tmp_path / "new"), image_model.add_classes(tmp_path / "new.csv")
    assert not refined.seen[-1]
    assert np.mean([p.classes[0] == "[b]né" for p in refined.predict(drawn[5:])]) >= 0.7
    pixels = np.stack(drawn[5:])
    assert np.mean(refined.network(pixels)["scores"][:, -1]) > np.mean(
        described.network(pixels)["scores"][:, -1]
    )

    assert "already holds a model" in command("add-classes", image_model.folder, **options)[2]
    assert (
        "already has" in command("add-classes", tmp_path / "new", **{**options, "out": tmp_path / "again"})[2]
    )


def test_features_then_a_fit_on_them_then_its_config(command, shapes_folder, tmp_path, monkeypatch):
    from tests.encoders.test_backbones import random_network

    monkeypatch.chdir(tmp_path)
    random_network("basic_block").save_to_preset("preset")
    small = ["--set", "features.size=32", "--set", "features.precision=float32"]
    assert command("features", *small, backbone="preset", out="f.npz", **shapes_folder)[0] == 0
    data = {"features": "f.npz", "classes": shapes_folder["classes"]}
    code, out, _ = command("fit", "--no-export", method="prototypes", gate="stacking", **data)
    assert code == 0
    assert "harmonic mean" in out

    (first,) = (tmp_path / "saved_models").iterdir()
    code, out, _ = command("fit", "--no-export", "--json", config=first / "config.toml")
    again, report = json.loads(out), json.loads((first / "report.json").read_text())
    assert again["folder"] == f"saved_models/{first.name}-2"
    assert (again["test"], again["chosen"]) == (report["test"], report["chosen"])
    assert "ready features" in command("predict", first, shapes_folder["images"])[2]


def test_no_test_reads_no_test_image(shapes_folder, quick_fit, monkeypatch, tmp_path):
    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path / "cache"))
    brief = {"thaw.epochs": 1, "thaw.least_steps": 0}
    report = quick_fit(None, brief, backbone="tiny", gate="none", shots=2, test=False, **shapes_folder).report
    assert set(report["test"].values()) == {None}
    assert [entry.images for entry in cache_entries() if entry.images] == [2 * 36]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("--help", 0, "add-classes"),
        ("list methods --json", 0, '"setnet"'),
        ("list settings", 0, "id3m.fnr"),
        ("list backbones", 0, "dinov2-small"),
        ("cache show", 0, "0 bytes"),
        ("fit", 2, "--dataset shapes"),
        ("fit --dataset cub --data-dir .", 2, "CUB_200_2011"),
        ("fit --dataset shapes --backbone vgg", 2, "Unknown backbone"),
        ("fit --dataset shapes --set epochs=3", 2, "Unknown setting"),
        ("fit --dataset shapes --out taken", 2, "already holds a model"),
        ("fit --dataset shapes --out mine", 2, "would be lost"),
        ("fit --images . --classes twice.csv", 2, "twice.csv"),
        ("tune --dataset shapes --config mine/config.toml", 2, "all trials share"),
        ("predict taken twice.csv", 2, "damaged"),
        ("predict mine twice.csv", 2, "no model at"),
    ],
)
def test_these_answer_without_tensorflow(arguments, code, message, tmp_path, monkeypatch):
    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path / "cache"))
    files = {
        "taken/model.keras": "PK",
        "mine/config.toml": "[tune]\nseed = [1, 2]",
        "twice.csv": "class,a\nx,1\nx,2\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    finished = subprocess.run(
        [sys.executable, "-c", NO_TENSORFLOW, *arguments.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == code, finished.stderr
    assert message in (finished.stderr if code else finished.stdout)
    assert "Traceback" not in finished.stderr
    assert {str(p.relative_to(tmp_path)): p.read_text() for p in tmp_path.rglob("*") if p.is_file()} == files
