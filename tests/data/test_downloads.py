"""Downloads, against a server on this machine."""

import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from zslkeras.data.sources.catalogue import Archive
from zslkeras.data.sources.downloads import install
from zslkeras.support.errors import ZslError


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "site").mkdir()
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(members):
        with tarfile.open(tmp_path / "site/birds.tgz", "w:gz") as archive:
            for name, contents in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(contents)
                archive.addfile(member, io.BytesIO(contents))
        checksum = hashlib.sha256((tmp_path / "site/birds.tgz").read_bytes()).hexdigest()
        return f"http://127.0.0.1:{server.server_port}/birds.tgz?download=1", checksum

    yield publish
    server.shutdown()
    server.server_close()


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def test_an_archive_is_unpacked_around_the_files_that_are_there(serve, tmp_path):
    url, checksum = serve({"birds/a.txt": b"new", "birds/b.txt": b"new"})
    (tmp_path / "data/sets/birds").mkdir(parents=True)
    (tmp_path / "data/sets/birds/a.txt").write_bytes(b"mine")
    assert install(Archive(url, "sets/birds", "sets", checksum), tmp_path / "data") == []
    assert contents(tmp_path / "data") == {"sets/birds/a.txt": b"mine", "sets/birds/b.txt": b"new"}


def test_a_wrong_checksum_stops_only_if_it_is_confirmed(serve, tmp_path):
    url, checksum = serve({"birds/a.txt": b"new"})
    with pytest.raises(ZslError, match=checksum):
        install(Archive(url, "birds", sha256="0" * 64), tmp_path / "data")
    assert contents(tmp_path / "data") == {}
    (note,) = install(Archive(url, "birds", sha256="0" * 64, confirmed=False), tmp_path / "data")
    assert checksum in note
    assert contents(tmp_path / "data") == {"birds/a.txt": b"new"}


def test_nothing_is_unpacked_outside_the_folder(serve, tmp_path):
    url, checksum = serve({"birds/a.txt": b"new", "../../outside.txt": b"new"})
    with pytest.raises(ZslError, match="unsafe"):
        install(Archive(url, "birds", sha256=checksum), tmp_path / "data")
    assert contents(tmp_path / "data") == {}


def test_a_failed_download_says_where_to_save_the_file(serve, tmp_path):
    url, _ = serve({})
    with pytest.raises(ZslError, match=r"by hand as .*gone\.tgz"):
        install(Archive(url.replace("birds", "gone"), "birds"), tmp_path / "data")


def test_a_plain_file_is_fetched_into_a_relative_folder_with_progress(serve, tmp_path, monkeypatch, capsys):
    url, _ = serve({})
    (tmp_path / "site/labels.mat").write_bytes(b"abc")
    monkeypatch.chdir(tmp_path)
    (note,) = install(Archive(url.replace("birds.tgz", "labels.mat"), "set/labels.mat", "set"), Path("data"))
    assert hashlib.sha256(b"abc").hexdigest() in note
    assert contents(tmp_path / "data") == {"set/labels.mat": b"abc"}
    assert "100%" in capsys.readouterr().err


def test_an_archive_saved_by_hand_is_used_and_never_replaced(serve, tmp_path, monkeypatch):
    url, _ = serve({"birds/a.txt": b"mine"})
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    saved = Path("site/birds.tgz").copy_into("data").read_bytes()
    _, checksum = serve({"birds/a.txt": b"new"})
    with pytest.raises(ZslError, match="SHA-256"):
        install(Archive(url, "birds", sha256=checksum), Path("data"))
    install(Archive(url, "birds"), Path("data"))
    assert contents(tmp_path / "data") == {"birds.tgz": saved, "birds/a.txt": b"mine"}


@pytest.mark.parametrize("name", ["birds.tgz", "birds.zip"])
def test_an_archive_cut_short_leaves_nothing(serve, tmp_path, name):
    url, _ = serve({"birds/a.txt": bytes(range(256)) * 100})
    (tmp_path / "site" / name).write_bytes((tmp_path / "site/birds.tgz").read_bytes()[:-100])
    with pytest.raises(ZslError, match=f"{name} is damaged"):
        install(Archive(url.replace("birds.tgz", name), "birds"), tmp_path / "data")
    assert contents(tmp_path / "data") == {}
