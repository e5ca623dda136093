"""Downloads, against a server on this machine."""

import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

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
