"""Whom the workbench answers, what it serves, and how it starts."""

import http.client
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.encoders.test_hub import NEW as COMMIT
from tests.encoders.test_hub import hub  # noqa: F401
from tests.explorer.conftest import opened
from zslkeras import InputError
from zslkeras.explorer.jobs import Jobs
from zslkeras.explorer.server import serve
from zslkeras.support.model_hub import hub_file

LAUNCHER = str(Path(__file__).parents[2] / "apps" / "explorer.py")


@pytest.fixture(scope="module")
def served(photo, tmp_path_factory):
    pile = tmp_path_factory.mktemp("pile")
    shutil.copy(photo, pile / "own.png")
    (pile / "linked.png").symlink_to(photo)
    (pile / "elsewhere").symlink_to(photo.parent)
    with opened(photos=pile) as (url, bench):
        yield url, bench


def ask(url, path, body=None, **headers):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port)
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", path, body, named)
    with connection.getresponse() as response:
        return response.status, response.read()


def test_it_answers_only_its_own_page_on_this_machine(served):
    url, _ = served
    assert urlsplit(url).hostname == "127.0.0.1"
    assert ask(url, "/", Host="elsewhere.example")[0] == 400
    assert ask(url, "/do/class_names", "{}", Origin=url)[0] == 200
    assert ask(url, "/do/class_names", "{}", Origin="http://elsewhere.example")[0] == 403
    assert ask(url, "/labels.csv", Sec_Fetch_Site="cross-site")[0] == 403
    assert ask(url, "/", Sec_Fetch_Site="cross-site")[0] == 200
    assert [ask(url, "/do/label", body)[0] for body in ("{", "[1]", '{"labels": 3}')] == [400] * 3


def test_it_serves_no_file_outside_its_folders(served, photo):
    url, bench = served
    (own,) = bench.photos.values()
    assert own.name == "own.png" and "Left out 2 links" in bench.notes[0]
    assert ask(url, f"/photos/small/{own.id}")[0] == 200
    own.path.unlink()
    own.path.symlink_to(photo)
    for path in (f"/photos/small/{own.id}", f"/photos/small/{photo}", "/static/../server.py"):
        assert ask(url, path)[0] == 404

    assert ask(url, "/upload/pile?name=../../up.png", photo.read_bytes()) == (200, b"{}")
    (dropped,) = bench.folder.path.parent.rglob("*up.png")
    assert dropped.parent.parent == bench.folder.photos


def test_what_cannot_be_opened_is_refused_with_its_cause(served, image_model, photo, tmp_path):
    with opened(work=tmp_path / "by-name"):
        pass
    for problem, options in {
        "in use": {"port": urlsplit(served[0]).port},
        "not a folder": {"photos": photo},
        "holds other things": {"work": photo.parent},
        "Another workbench": {"work": served[1].folder.path},
        "started from another model": {"model": image_model.folder, "work": tmp_path / "by-name"},
        "one that reads words": {"backbone": "tiny"},
    }.items():
        with pytest.raises(InputError, match=problem), serve(**{"port": 0} | options):
            pass


def test_a_download_waits_for_the_users_leave(hub, monkeypatch):  # noqa: F811
    hub.models["some/model"] = {COMMIT: {"config.json": b"{}"}}
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    jobs, found = Jobs(), []
    jobs.start("Opening", lambda: found.append(hub_file("some/model", "config.json", None, jobs, "")))
    jobs.wait_for(time.time)
    assert jobs.failure.needs_download and not hub.asked
    jobs.try_again()
    jobs.wait_for(time.time)
    assert found[0].read_bytes() == b"{}" and jobs.failure is None


def test_the_command_prints_its_address_and_stops_when_told(tmp_path):
    command = [sys.executable, LAUNCHER, "--json", "--work", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        status, page = ask(json.loads(process.stdout.readline())["url"], "/")
        process.terminate()
    assert (status, process.returncode) == (200, 0) and b"Class names" in page


def test_without_its_extra_it_says_how_to_install_it():
    code = f"import runpy, sys; sys.modules['uvicorn'] = None; runpy.run_path({LAUNCHER!r}, None, '__main__')"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert finished.returncode == 1
    assert 'pip install ".[app]"' in finished.stderr
