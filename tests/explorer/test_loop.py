"""From typed names and a pile of photos to a saved model, in a browser."""

import csv
import html
import threading
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import zslkeras
from tests.explorer.conftest import button, drop, opened, settle
from tests.reporting.browsing import AWKWARD_NAMES, assert_legible
from zslkeras.data.sources.drawing import draw_shapes
from zslkeras.predictor import Predictor

pytestmark = pytest.mark.browser

COLOURS = ("blue", "green", "red")
AWKWARD_FILE = "red<img src=x onerror=alert(3)>.png"
TILES = ".tile[role]"


@pytest.fixture(scope="module")
def pile(tmp_path_factory):
    """Fourteen photos of each colour, named after it, and one that is cut short."""
    folder, rng = tmp_path_factory.mktemp("pile"), np.random.default_rng(0)
    for colour in COLOURS:
        for number in range(14):
            picture = draw_shapes("square", colour, "solid", "two", rng)[0]
            picture.paste(colour, (0, 0, 64, 40))
            picture.save(folder / f"{colour}-{number}.png")
    (folder / "red-0.png").rename(folder / AWKWARD_FILE)
    (folder / "cut.png").write_bytes((folder / "red-1.png").read_bytes()[:200])
    return folder


@pytest.fixture(scope="module")
def names_model(siglip, tmp_path_factory):
    """Its weights are random, so it knows nothing until it is given photos."""
    options = {"settings": {"features.precision": "float32"}, "export": False, "verbose": False}
    return zslkeras.fit(
        names=COLOURS, backbone=siglip, out=tmp_path_factory.mktemp("names"), **options
    ).folder


def change_to(page, name):
    button(page, "Change to… C").click()
    page.get_by_role("combobox").fill(name)
    page.locator("#picker").get_by_role("option", name=name).first.click()


def test_from_names_and_a_folder_to_a_saved_model(page, pile, siglip, tmp_path):
    checked = page.locator("#checked")
    with opened(photos=pile, backbone=siglip) as (url, _):
        page.goto(url)
        assert_legible(page)
        page.get_by_label("Class names").fill("red")
        button(page, "Start").click()
        expect(page.get_by_role("alert")).to_have_text("Type two names or more, each on a line of its own.")
        page.get_by_label("Class names").fill("red\ngreen\nblue\n")
        page.reload()
        expect(page.get_by_label("Class names")).to_have_value("red\ngreen\nblue\n")
        button(page, "Start").click()
        expect(page.locator("#skipped")).to_contain_text("cut.png: damaged or cut short")
        expect(page.locator(".filters")).to_contain_text("To check 42")

        # By keyboard: a run of two is corrected, which is undone, redone and undone.
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Shift+ArrowRight")
        expect(page.locator("#chosen")).to_have_text("2 photos")
        assert_legible(page)
        page.keyboard.press("c")
        page.keyboard.type("gre\n")
        expect(page.locator("#toast")).to_contain_text("2 photos marked as “green”")
        for key, count in (("z", "0"), ("Shift+Z", "2"), ("Control+z", "0"), ("Enter", "1"), ("z", "0")):
            page.keyboard.press(key)
            expect(checked).to_have_text(count)

        # By mouse: ten of each colour.
        page.get_by_role("link", name="Worth a look").click()
        wanted = {colour: [f"{colour}-{number}.png" for number in range(1, 10)] for colour in COLOURS}
        wanted["red"][0] = AWKWARD_FILE
        done = 0
        for colour in COLOURS * 3:
            shown = set(page.locator(f"{TILES} .file").all_inner_texts()) & set(wanted[colour])
            for name in shown:
                page.get_by_text(name, exact=True).click()
            if shown:
                change_to(page, colour)
                expect(checked).to_have_text(str(done := done + len(shown)))
        assert done >= 20

        page.locator("#update").click()
        expect(page.locator("#improvement")).to_contain_text(f"→ {done}")
        expect(page.locator("#improvement .better").first).to_have_text("100%")
        expect(page.locator("#update")).to_be_disabled()
        page.get_by_role("link", name="To check").click()
        for group in page.locator(".group:not(#group-none)").all():
            colour = group.locator("h2 bdi").inner_text()
            assert all(name.startswith(colour) for name in group.locator(".file").all_inner_texts())
        assert page.locator(".group:not(#group-none)").count() == 3
        assert_legible(page)

        page.locator(".group").first.get_by_role("button").click()
        expect(page.locator(".group:not(#group-none)")).to_have_count(2)
        total, left = checked.inner_text(), page.locator(".file").all_inner_texts()

    with opened(photos=pile, backbone=siglip) as (url, _):
        page.goto(url)
        expect(checked).to_have_text(total)
        assert page.locator(".file").all_inner_texts() == left
        button(page, "Undo").click()
        expect(checked).to_have_text(str(done))

        with page.expect_download() as download:
            page.get_by_role("link", name="Download labels").click()
        download.value.save_as(manifest := tmp_path / "labels.csv")
        rows = list(csv.DictReader(manifest.read_text("utf-8-sig").splitlines()))
        assert len(rows) == done and all(Path(row["path"]).name.startswith(row["class"]) for row in rows)

        button(page, "Save as a new model").click()
        page.get_by_label("Folder for the new model").fill(str(tmp_path / "colours"))
        button(page, "Save").click()
        expect(page.locator("#toast")).to_contain_text(f"Saved in {tmp_path / 'colours'}")
        page.get_by_role("link", name="Classes").click()
        expect(page.locator("#quality")).to_contain_text("right 100% of the time")
        expect(page.locator("#quality")).to_contain_text("H is a score out of 100")
        expect(page.locator("tbody tr").first).to_contain_text("100%")
        assert_legible(page)

    saved = zslkeras.load(tmp_path / "colours")
    assert [saved.predict(pile / f"{colour}-12.png")[0].classes[0] for colour in COLOURS] == list(COLOURS)
    assert saved.report["verdict"] in html.unescape((saved.folder / "report.html").read_text("utf-8"))
    assert saved.evaluate(images=manifest, verbose=False)["test"]["seen"] == 100


def test_classes_are_added_renamed_and_removed_and_dropped_photos_stay(page, pile, names_model, tmp_path):
    files = {path.name: path.read_bytes() for path in sorted(pile.glob("blue-*"))[:3]}
    names = page.locator("tbody .name")
    with opened(names_model, work=tmp_path / "work") as (url, bench):
        page.goto(url)
        drop(page, "#welcome", files | {"notes.txt": b"milk"})
        expect(page.locator("#toast p")).to_have_text(
            "Added 3 photos. “notes.txt” is not a picture. Try a JPEG or PNG file."
        )
        page.get_by_role("option").filter(has_text="blue-0.png").click()
        change_to(page, AWKWARD_NAMES[2])
        expect(page.locator("#checked")).to_have_text("1")
        page.get_by_role("link", name="Checked").click()
        expect(page.locator(".group h2 bdi")).to_have_text(AWKWARD_NAMES[2])

        page.get_by_role("link", name="Classes").click()
        button(page, "Edit red").click()
        page.get_by_label("Name", exact=True).fill("Blue")
        button(page, "Keep the changes").click()
        expect(page.get_by_role("alert")).to_contain_text("There is already a class called “blue”")
        page.get_by_label("Name", exact=True).fill(AWKWARD_NAMES[0])
        page.keyboard.press("Escape")
        button(page, "No, keep it").click()
        button(page, "Keep the changes").click()
        expect(names).to_have_text([AWKWARD_NAMES[2], AWKWARD_NAMES[0], "blue", "green"])
        button(page, "Remove green").click()
        button(page, "Yes, remove it").click()
        expect(names).to_have_count(3)
        page.locator("#update").click()
        expect(page.locator("tbody .evidence")).to_have_text(["Its name, 1 photo", "Its name", "Its name"])
        assert set(bench.model.classes.names) == {AWKWARD_NAMES[2], AWKWARD_NAMES[0], "blue"}

    with opened(names_model, work=tmp_path / "work") as (url, bench):
        page.goto(url)
        expect(page.locator(".filters")).to_contain_text("To check 2")
        # What is undone is also unlearnt.
        for _ in range(3):
            page.keyboard.press("z")
        expect(page.locator("#checked")).to_have_text("0")
        page.locator("#update").click()
        expect(page.locator("#update .count")).to_have_count(0)
        assert set(settle(bench).model.classes.names) == {AWKWARD_NAMES[2], *COLOURS}
        assert not bench.model.seen.any()

        page.get_by_role("link", name="Classes").click()
        button(page, "Start over").click()
        button(page, "No, keep it").click()
        assert len(bench.photos) == 3
        button(page, "Start over").click()
        button(page, "Yes, discard my work").click()
        expect(names).to_have_text(list(COLOURS))
        assert not bench.photos


def test_photos_appear_as_they_are_read_and_can_be_checked_meanwhile(page, pile, names_model, monkeypatch):
    iterate, go_on = Predictor.features, threading.Event()

    def in_two_parts(predictor, files, digests, problems):
        yield from iterate(predictor, files[:5], digests[:5], {})
        go_on.wait(60)
        yield from iterate(predictor, files, digests, problems)

    with opened(names_model) as (_, first), opened(names_model) as (url, bench):
        assert bench.folder.is_second and bench.folder.path != first.folder.path
        monkeypatch.setattr(Predictor, "features", in_two_parts)
        for path in sorted(pile.glob("green-*")):
            bench.add_photo(path.name, path.read_bytes())
        bench.read_photos()
        page.goto(url)
        expect(page.locator("#progress")).to_have_text("Reading photos: 5 of 14")
        expect(page.locator("#unread")).to_contain_text("9 photos")
        page.locator(TILES).first.drag_to(page.locator("[data-takes]").first)
        expect(page.locator("#checked")).to_have_text("1")
        go_on.set()
        expect(page.locator(".filters")).to_contain_text("To check 13")
        expect(page.locator("#progress, #unread")).to_have_count(0)
