import hashlib
import json
import threading
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest

from zslkeras.config.backbones import BACKBONES, find_backbone
from zslkeras.data import sentences
from zslkeras.encoders.presets import port_preset
from zslkeras.support.errors import InputError
from zslkeras.support.model_hub import hub_file
from zslkeras.support.progress import Progress

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A local hub. `models[name][commit][file]` is served, unless there is a `refusal`."""
    state = SimpleNamespace(models={}, refusal=None, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.asked.append(self.path)
            model, _, rest = self.path[1:].partition("/resolve/")
            revision, _, name = rest.partition("/")
            commit = {"main": NEW, "v1": OLD}.get(revision, revision)
            files = state.models.get(model, {}).get(commit)
            status, code = state.refusal or (
                (401, "RepoNotFound")
                if model not in state.models
                else (404, "RevisionNotFound")
                if files is None
                else (200, "")
                if name in files
                else (404, "EntryNotFound")
            )
            contents = files[name] if status == 200 else b""
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(contents).hexdigest())
            self.send_header("Content-Length", str(len(contents)))
            self.end_headers()
            return contents

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint, download = f"http://127.0.0.1:{server.server_port}", huggingface_hub.hf_hub_download
        local = partial(download, endpoint=endpoint, cache_dir=tmp_path / "hub", token=False)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", local)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        yield state
        server.shutdown()


def port(name):
    return port_preset(replace(find_backbone(name), size=28), 2, Progress())


def refusal_of(name):
    with pytest.raises(InputError) as caught:
        port(name)
    assert "network" not in str(caught.value)
    return str(caught.value)


def preset_files(folder, fill, **options):
    import keras_hub

    network = keras_hub.models.ViTBackbone((28, 28, 3), 14, 1, 2, 8, 8)
    network.set_weights([np.full_like(weight, fill) for weight in network.get_weights()])
    network.save_to_preset(folder, **options)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [
        ("hf://ann/nets", None, "ann/nets: the hub has no such model"),
        ("hf://ann/net@v9", None, "no revision 'v9'"),
        ("hf://ann/net", None, "config.json of ann/net: the model has no such file"),
        ("hf://ann/net/a/b", None, "not a model's name"),
        ("hf://ann/net", (403, "GatedRepo"), "gated. Ask for access at huggingface.co/ann/net"),
        ("hf://ann/net", (403, ""), "access was refused (403)"),
        ("hf://ann/net", (410, ""), "the hub answered 410"),
    ],
)
def test_each_answer_of_the_hub_has_its_own_cause(hub, name, answer, cause):
    hub.models, hub.refusal = {"ann/net": {NEW: {}}}, answer
    assert cause in refusal_of(name)


@pytest.mark.parametrize(
    "config",
    [{"model_type": "swinv9"}, {"architecture": "maxvit_tiny"}, {"model_type": "bert"}, {"layers": 3}],
)
def test_an_unknown_architecture_is_refused_before_its_weights_are_fetched(hub, config):
    hub.models["ann/net"] = {NEW: {"config.json": json.dumps(config).encode(), "model.safetensors": b"1"}}
    assert "cannot read its architecture" in refusal_of("hf://ann/net")
    assert all(path.endswith("config.json") for path in hub.asked)


def test_weights_that_are_missing_or_damaged_are_named(hub, tmp_path):
    config = {"config.json": preset_files(tmp_path / "preset", 0)["config.json"]}
    hub.models["ann/net"] = {NEW: config, OLD: config | {"model.weights.h5": b"cut short"}}
    assert "model.weights.h5 of ann/net: the model has no such file" in refusal_of("hf://ann/net")
    assert "damaged" in refusal_of("hf://ann/net@v1")


def test_the_weights_are_those_of_the_revision_whole_or_in_shards(hub, tmp_path):
    shards = preset_files(tmp_path / "new", 2, max_shard_size=1.85e-5)
    assert "model.weights.json" in shards
    hub.models["ann/net"] = {OLD: preset_files(tmp_path / "old", 1), NEW: shards}
    for name, fill in (("hf://ann/net@v1", 1), ("hf://ann/net", 2), (f"hf://ann/net@{OLD}", 1)):
        assert set(np.concatenate([weight.ravel() for weight in port(name).blocks[0].get_weights()])) == {
            fill
        }


@pytest.mark.parametrize("name", ["dinov2-small", "dinov2-base", "resnet18", "resnet50"])
def test_a_default_backbone_is_asked_for_by_its_commit(hub, name):
    refusal_of(name)
    assert len(BACKBONES[name].revision) == 40
    assert {path.split("/")[4] for path in hub.asked} == {BACKBONES[name].revision}


def test_the_text_model_is_asked_for_by_its_commit_and_its_failure_is_named(hub):
    hub.models[sentences.SENTENCE_MODEL] = {NEW: {}}
    with pytest.raises(InputError, match=r"all-MiniLM-L6-v2: the model has no revision '[0-9a-f]{40}'"):
        sentences._embedder.__wrapped__()


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_network(hub, tmp_path):
    hub.models["ann/net"] = {NEW: {"config.json": b"{}"}}
    (tmp_path / "hub").write_text("a file")
    assert "cannot be stored" in refusal_of("hf://ann/net")


def test_a_siglip_takes_a_revision():
    backbone = find_backbone("hf://google/siglip2-base-patch16-256@v1")
    assert (backbone.has_words, backbone.size, backbone.revision) == (True, 256, "v1")


def test_a_timeout_of_decades_still_downloads(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 2_000_000_000)
    hub.models["ann/net"] = {NEW: {"config.json": b"{}"}}
    assert hub_file("ann/net", "config.json", None, Progress(), "").read_bytes() == b"{}"
