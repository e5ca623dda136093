"""Trying a photo and describing a class in a browser, with a model that has a table and cannot be updated."""

import io

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

import zslkeras
from tests.explorer.conftest import NEW, button, drop, opened
from tests.reporting.browsing import AWKWARD_NAMES, PHONE, assert_legible

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def url(image_model):
    with opened(image_model.folder) as (address, _):
        yield address


def describe(page, name, cells):
    page.get_by_label("Name", exact=True).fill(name)
    for column, value in cells.items():
        page.get_by_role("group", name=column).get_by_label(value, exact=True).check()


def test_a_class_is_described_competes_outlasts_a_reload_and_is_saved(
    page, url, image_model, photo, tmp_path
):
    name, ranking = " ".join(AWKWARD_NAMES), page.locator(".class .name")
    page.goto(url)
    drop(page, "#welcome", {"photo.png": photo.read_bytes()})
    expect(ranking).to_have_text(image_model.predict(photo)[0].classes)
    expect(page.locator(".maps img")).to_have_count(8)
    expect(page.locator("#result")).to_contain_text("The model has had photos of a seen class. An unseen one")

    describe(page, "", NEW)
    expect(page.locator(".class.new .name")).to_have_text("new class")
    button(page, "Keep this class").click()
    expect(page.get_by_role("alert")).to_have_text("Give the class a name.")
    page.get_by_label("Name", exact=True).fill(name)
    page.reload()
    expect(page.locator(".class.new .name")).to_have_text(name)
    assert_legible(page)
    button(page, "Keep this class").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("")
    describe(page, "spare", NEW | {"colour": "blue", "texture": "solid", "count": "two"})
    button(page, "Keep this class").click()
    expect(page.locator(".kept .name")).to_have_text([name, "spare"])
    page.reload()
    button(page, "Remove spare").click()
    button(page, "Yes, remove it").click()
    expect(page.locator(".kept .name")).to_have_text([name])

    button(page, "Save as a new model").click()
    for folder, problem in (
        ("~nosuchuser/x", "“~nosuchuser” is no one’s home folder"),
        (image_model.folder, "never replaced"),
        (photo / "x", "Cannot write to"),
    ):
        page.get_by_label("Folder for the new model").fill(str(folder))
        button(page, "Save").click()
        expect(page.get_by_role("alert")).to_contain_text(problem)
    page.get_by_label("Folder for the new model").fill(str(tmp_path / "more"))
    button(page, "Save").click()
    expect(page.locator("#toast")).to_contain_text("Saved in")
    saved, expected = zslkeras.load(tmp_path / "more"), image_model.add_classes([{"class": name, **NEW}])
    np.testing.assert_array_equal(saved.classes.vectors, expected.classes.vectors)
    assert saved.predict(photo) == expected.predict(photo)
    expect(ranking).to_have_text(expected.predict(photo)[0].classes)


def test_on_a_phone_answers_and_problems_are_in_view(page, url, image_model, photo):
    noise = io.BytesIO()
    PIL.Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype="uint8")).save(
        noise, "PNG"
    )
    assert image_model.predict(noise.getvalue())[0].unknown
    page.set_viewport_size(PHONE)
    page.goto(url)
    button(page, "Try a sample picture").click()
    expect(page.locator("#tried figcaption")).to_contain_text("_")

    page.get_by_label("Name", exact=True).fill("okapi")
    button(page, "Keep this class").click()
    expect(page.get_by_role("alert")).to_have_text(
        "This model cannot go by a name alone. Say something of what the class looks like."
    )
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    for name, contents, problem in (
        ("notes.txt", b"milk", "“notes.txt” is not a picture"),
        ("cut.png", photo.read_bytes()[:200], "“cut.png” cannot be read: damaged or cut short"),
    ):
        drop(page, "body", {name: contents})
        expect(page.locator("#toast")).to_contain_text(problem)
        expect(page.locator("#toast")).to_be_in_viewport(ratio=1)
        expect(page.locator(".winner")).to_be_visible()
    drop(page, "body", {"noise.png": noise.getvalue()})
    expect(page.locator(".winner")).to_have_text("None of these")
    expect(page.locator(".winner")).to_be_in_viewport(ratio=1)
    button(page, "Clear").click()
    button(page, "Yes, discard it").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("")


def test_tab_rings_each_control_and_leaves_nothing_open(page, url):
    page.goto(url)
    page.get_by_label("Name", exact=True).wait_for()
    visited = set()
    while "Keep this class" not in visited:
        page.keyboard.press("Tab")
        text, ring, is_open = page.evaluate(
            """() => [
              document.activeElement.value || document.activeElement.textContent.trim(),
              parseFloat(getComputedStyle(document.activeElement).outlineWidth),
              Boolean(document.querySelector(":open")),
            ]"""
        )
        assert ring >= 2 and not is_open, text
        visited.add(text)
    assert {"Photos", "Choose a photo", "circle", "striped"} <= visited
