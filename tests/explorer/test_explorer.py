import http.client
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import zslkeras
from tests.reporting.browsing import AWKWARD_NAMES, watched_page
from zslkeras.data.sources.drawing import draw_shapes
from zslkeras.explorer.server import serve
from zslkeras.explorer.workbench import Workbench

# The shapes table has no such class.
NEW = {"shape": "circle", "colour": "red", "texture": "striped", "count": "one"}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("photos") / "photo.png"
    draw_shapes(**NEW, rng=np.random.default_rng(0))[0].save(path)
    return path


@pytest.fixture(scope="module")
def served(image_model):
    """The explorer's address, and the hosts that this process has looked up since it started."""
    hosts, look_up = set(), socket.getaddrinfo

    def only_this_machine(host, *arguments, **options):
        hosts.add(host)
        if host != "127.0.0.1":
            raise socket.gaierror(host)
        return look_up(host, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", only_this_machine)
        with serve(image_model) as url:
            yield url, hosts


def choose(page, label, option):
    control = page.get_by_label(label, exact=True)
    control.click()
    page.get_by_role("option", name=option, exact=True).click()
    control.blur()


@pytest.mark.browser
def test_a_class_is_described_competes_and_is_saved(served, image_model, photo, tmp_path):
    name = " ".join(AWKWARD_NAMES)
    (before,) = image_model.predict(photo)
    with watched_page() as page:
        page.goto(served[0])
        page.locator("input[type=file]").set_input_files(photo)
        expect(page.locator(".class .name")).to_have_text(before.classes)
        expect(page.locator(".maps img")).to_have_count(8)

        save, status = page.get_by_role("button", name="Save as a new model"), page.locator("#status")
        for column, value in NEW.items():
            choose(page, column, value)
        expect(page.locator(".class.new .name")).to_have_text("new class")
        save.click()
        expect(status).to_contain_text("name first")
        page.get_by_label("Name", exact=True).fill(name)
        expect(page.locator(".class.new .name")).to_have_text(name)
        page.get_by_role("button", name="Keep this class").click()
        expect(status).to_contain_text(f"Kept, not yet saved: {name}.")
        expect(page.get_by_label("Name", exact=True)).to_have_value("")

        page.get_by_label("Folder for the new model").fill(str(image_model.folder))
        save.click()
        expect(status).to_contain_text("never replaced")
        page.get_by_label("Folder for the new model").fill(str(tmp_path / "more"))
        save.click()
        expect(status).to_contain_text("with 1 new class")
        saved = zslkeras.load(tmp_path / "more")
        (after,) = saved.predict(photo)
        assert name in after.classes
        expect(page.locator(".class .name")).to_have_text(after.classes)

        page.get_by_role("button", name="Forget new classes").click()
        expect(page.locator(".class .name")).to_have_text(before.classes)
    expected = image_model.add_classes([{"class": name, **NEW}]).classes
    np.testing.assert_array_equal(saved.classes.vectors, expected.vectors)
    assert served[1] <= {"127.0.0.1"}


@pytest.mark.browser
def test_a_damaged_photo_gets_a_plain_message(served, photo, tmp_path):
    (tmp_path / "cut.png").write_bytes(photo.read_bytes()[:200])
    with watched_page() as page:
        page.goto(served[0])
        page.locator("input[type=file]").set_input_files(tmp_path / "cut.png")
        expect(page.locator("#result")).to_contain_text("cut.png: damaged or cut short")


def test_it_answers_only_to_this_machines_names(served):
    def status(host):
        connection = http.client.HTTPConnection(address.hostname, address.port)
        connection.request("GET", "/config", headers={"Host": host})
        with connection.getresponse() as response:
            return response.status

    address = urlsplit(served[0])
    assert address.hostname == "127.0.0.1"
    assert (status(address.netloc), status("elsewhere.example")) == (200, 400)
    assert served[1] <= {"127.0.0.1"}


def test_a_port_in_use_is_refused(served, image_model):
    with pytest.raises(zslkeras.InputError, match="in use"), serve(image_model, urlsplit(served[0]).port):
        pass


def test_without_gradio_it_says_how_to_install_it():
    launcher = str(Path(__file__).parents[2] / "apps" / "explorer.py")
    code = f"import runpy, sys; sys.modules['gradio'] = None; runpy.run_path({launcher!r}, None, '__main__')"
    finished = subprocess.run(
        [sys.executable, "-c", code, "model"], capture_output=True, text=True, check=False
    )
    assert finished.returncode == 1
    assert 'pip install ".[app]"' in finished.stderr


@pytest.mark.pretrained
def test_a_class_is_described_in_words(shapes_folder, photo, tmp_path):
    names = sorted(folder.name for folder in shapes_folder["images"].iterdir())
    table = tmp_path / "words.csv"
    table.write_text("class,description\n" + "".join(f"{name},{name.replace('_', ' ')}\n" for name in names))
    settings = {"thaw.least_steps": 200, "thaw.epochs": 2}
    data = {**shapes_folder, "classes": table}
    model = zslkeras.fit(
        **data, backbone="tiny", gate="none", settings=settings, out=tmp_path / "model", export=False
    )
    answer = Workbench(model).result(photo, [{"class": "lollipop", "description": "one striped red circle"}])
    assert int(re.search(r"(\d+)\.</span> <bdi[^>]*>lollipop", answer)[1]) <= 5
    assert [reason.attribute for reason in model.explain(photo).lead.attributes] == ["description"]
