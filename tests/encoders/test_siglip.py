import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import scipy.special
from safetensors.numpy import load_file, save_file
from tokenizers import Padding, Tokenizer, models, processors

from zslkeras.config.backbones import BACKBONES, find_backbone
from zslkeras.encoders import siglip_text
from zslkeras.encoders.building import build_encoder
from zslkeras.encoders.hub import backbone_file
from zslkeras.encoders.siglip import Tower
from zslkeras.extraction import texts
from zslkeras.extraction.cache import cache_entries, clear_cache
from zslkeras.extraction.runtimes import build_runtime
from zslkeras.extraction.texts import text_vectors
from zslkeras.storage import parts
from zslkeras.support.errors import InputError, ZslError
from zslkeras.support.progress import Progress

WIDTH, HIDDEN, HEADS, LAYERS, SIZE, PATCH = 32, 48, 2, 2, 32, 8
VOCABULARY = ["<pad>", "<eos>", "<unk>", *map(chr, range(32, 127))]
PIXELS = np.random.default_rng(0).integers(256, size=(3, SIZE, SIZE, 3)).astype("uint8")
SILENT = Progress()


def write_tiny_siglip(folder, seed=0):
    """A random SigLIP 2 in the hub's layout, for `find_backbone(str(folder))`. Each character is a token."""
    folder, rng, weights = Path(folder), np.random.default_rng(seed), {}
    folder.mkdir(parents=True, exist_ok=True)

    def dense(name, *shape):
        weights[f"{name}weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        weights[f"{name}bias"] = rng.normal(0, 0.1, shape[0])

    def norm(name):
        weights[f"{name}.weight"] = rng.uniform(0.5, 1.5, WIDTH)
        weights[f"{name}.bias"] = rng.normal(0, 0.1, WIDTH)

    def perceptron(name):
        dense(f"{name}.mlp.fc1.", HIDDEN, WIDTH)
        dense(f"{name}.mlp.fc2.", WIDTH, HIDDEN)

    for side, length in (("vision", (SIZE // PATCH) ** 2), ("text", 64)):
        weights[f"{side}_model.embeddings.position_embedding.weight"] = rng.normal(0, 0.3, (length, WIDTH))
        for layer in (f"{side}_model.encoder.layers.{index}" for index in range(LAYERS)):
            norm(f"{layer}.layer_norm1")
            norm(f"{layer}.layer_norm2")
            perceptron(layer)
            for part in ("q", "k", "v", "out"):
                dense(f"{layer}.self_attn.{part}_proj.", WIDTH, WIDTH)
    dense("vision_model.embeddings.patch_embedding.", WIDTH, 3, PATCH, PATCH)
    norm("vision_model.post_layernorm")
    weights["vision_model.head.probe"] = rng.normal(size=(1, 1, WIDTH))
    dense("vision_model.head.attention.in_proj_", 3 * WIDTH, WIDTH)
    dense("vision_model.head.attention.out_proj.", WIDTH, WIDTH)
    norm("vision_model.head.layernorm")
    perceptron("vision_model.head")
    table = rng.normal(size=(len(VOCABULARY), WIDTH))
    # Small padding, or its many copies would make all short texts alike.
    table[0] *= 0.1
    weights["text_model.embeddings.token_embedding.weight"] = table
    norm("text_model.final_layer_norm")
    dense("text_model.head.", WIDTH, WIDTH)
    save_file({name: np.float32(values) for name, values in weights.items()}, folder / "model.safetensors")

    tower = {
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
    }
    vision = {**tower, "image_size": SIZE, "patch_size": PATCH}
    config = {"model_type": "siglip", "text_config": tower, "vision_config": vision}
    (folder / "config.json").write_text(json.dumps(config))

    vocabulary = {token: index for index, token in enumerate(VOCABULARY)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>"))
    tokenizer.add_special_tokens(VOCABULARY[:3])
    tokenizer.post_processor = processors.TemplateProcessing(single=[{"seq": "A"}, {"ids": [1]}])
    tokenizer.padding = Padding(pad_token="<pad>", length=64)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


class Reference:
    """The model as published, with nothing folded, on one picture or text at a time."""

    def __init__(self, folder, side):
        stored = load_file(Path(folder, "model.safetensors"))
        self.weights = {name.removeprefix(f"{side}_model."): np.float64(x) for name, x in stored.items()}

    def dense(self, name, x):
        return x @ self.weights[f"{name}weight"].T + self.weights[f"{name}bias"]

    def norm(self, name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def perceptron(self, name, x):
        x = self.dense(f"{name}.mlp.fc1.", x)
        x = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
        return self.dense(f"{name}.mlp.fc2.", x)

    def attend(self, *query_key_value):
        heads = zip(*(np.split(x, HEADS, axis=1) for x in query_key_value), strict=True)
        return np.hstack(
            [scipy.special.softmax(q @ k.T / np.sqrt(q.shape[1]), axis=1) @ v for q, k, v in heads]
        )

    def blocks(self, x):
        x = x + self.weights["embeddings.position_embedding.weight"]
        for layer in (f"encoder.layers.{index}" for index in range(LAYERS)):
            normal = self.norm(f"{layer}.layer_norm1", x)
            gathered = self.attend(*(self.dense(f"{layer}.self_attn.{part}_proj.", normal) for part in "qkv"))
            x = x + self.dense(f"{layer}.self_attn.out_proj.", gathered)
            x = x + self.perceptron(layer, self.norm(f"{layer}.layer_norm2", x))
        return x

    def image(self, pixels):
        patches = (pixels / 127.5 - 1).reshape(SIZE // PATCH, PATCH, SIZE // PATCH, PATCH, 3)
        x = np.einsum("ryqxc,ocyx->rqo", patches, self.weights["embeddings.patch_embedding.weight"])
        x = x.reshape(-1, WIDTH) + self.weights["embeddings.patch_embedding.bias"]
        tokens = self.norm("post_layernorm", self.blocks(x))
        query = self.dense("head.attention.in_proj_", self.weights["head.probe"][0])[:, :WIDTH]
        _, key, value = np.split(self.dense("head.attention.in_proj_", tokens), 3, axis=1)
        x = self.dense("head.attention.out_proj.", self.attend(query, key, value))[0]
        return x + self.perceptron("head", self.norm("head.layernorm", x)), tokens

    def text(self, text):
        ids = [*map(VOCABULARY.index, text), 1, *[0] * (63 - len(text))]
        x = self.blocks(self.weights["embeddings.token_embedding.weight"][ids])
        vector = self.dense("head.", self.norm("final_layer_norm", x[-1]))
        return vector / np.linalg.norm(vector)


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path / "cache"))
    return find_backbone(str(write_tiny_siglip(tmp_path / "siglip")))


def expected_features(backbone):
    pooled, tokens = map(np.array, zip(*map(Reference(backbone.preset, "vision").image, PIXELS), strict=True))
    return {"pooled": pooled, "aligned": pooled, "map": tokens}


def worst_error(features, expected):
    assert features.keys() == expected.keys()
    return max(np.linalg.norm(features[kind] - x) / np.linalg.norm(x) for kind, x in expected.items())


def test_the_image_side_agrees_with_numpy_when_ported_cached_and_stored(tiny):
    expected = expected_features(tiny)
    ported, cached = build_encoder(tiny), build_encoder(tiny)
    stored = parts.build(parts.describe(ported, []), [])
    weights = parts.named_weights(ported)
    assert len(weights) == len(ported.weights)
    for name, weight in parts.named_weights(stored).items():
        weight.assign(weights[name])
    for encoder in (ported, cached, stored):
        assert worst_error(encoder(PIXELS), expected) < 1e-5

    cells = expected["map"].reshape(3, 2, 2, 2, 2, WIDTH).mean(axis=(2, 4)).reshape(3, 4, WIDTH)
    assert worst_error(build_encoder(tiny, grid=2)(PIXELS), expected | {"map": cells}) < 1e-5


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_low_precision_survives_a_large_channel_that_the_norms_turn_down(tiny, precision):
    weights = load_file(file := Path(tiny.preset, "model.safetensors"))
    weights["vision_model.embeddings.position_embedding.weight"][:, :2] = (100, -100)
    for name, values in weights.items():
        if name.startswith("vision") and name.endswith(("norm1.weight", "norm2.weight")):
            values *= [0, 0, *[25] * (WIDTH - 2)]
    # The large channels end before the readout, as this is a test of the blocks.
    weights[f"vision_model.encoder.layers.{LAYERS - 1}.mlp.fc2.bias"][:2] = (-100, 100)
    save_file(weights, file)
    features = build_runtime(build_encoder(tiny), precision).run(PIXELS)
    assert 1e-4 < worst_error(features, expected_features(tiny)) < 0.04


def test_the_text_side_agrees_with_numpy_whatever_else_is_in_the_call(tiny, monkeypatch):
    monkeypatch.setattr(texts, "_CHUNK", 9)
    given = ["Red Fox", "A+", "A-", "", "a <eos> <pad>", "long " * 20, "red fox", *"bcdefg"]
    reference = Reference(tiny.preset, "text")
    expected = np.array([reference.text(text.lower()[:63]) for text in given])
    np.testing.assert_allclose(text_vectors(tiny, given[2:3], SILENT), expected[2:3], atol=1e-5)
    vectors = text_vectors(tiny, given, SILENT)
    assert vectors.dtype == "float32"
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    assert text_vectors(tiny, [], SILENT).shape == (0, WIDTH)


def test_text_vectors_are_cached_until_the_weights_change(tiny, monkeypatch):
    first = text_vectors(tiny, ["cat", "dog", "Cat"], SILENT)
    with monkeypatch.context() as patch:
        patch.delattr(Tower, "fetch")
        patch.delattr(siglip_text, "load_tokenizer")
        np.testing.assert_array_equal(text_vectors(tiny, ["dog", "cat"], SILENT), first[[1, 0]])
    (entry,) = cache_entries()
    assert entry.description.startswith(f"texts for {tiny.name}")
    assert entry.images == 2

    write_tiny_siglip(tiny.preset, seed=1)
    assert not np.allclose(text_vectors(tiny, ["cat"], SILENT), first[0], atol=0.01)
    clear_cache()
    assert not cache_entries()


def test_only_siglip_has_words(tiny, tmp_path):
    assert [name for name, each in BACKBONES.items() if each.has_words] == ["siglip2-base", "siglip2-large"]
    assert find_backbone("hf://google/siglip2-base-patch16-256").size == 256
    (tmp_path / "config.json").write_text('{"model_type": "vit"}')
    with pytest.raises(InputError, match="cannot read text"):
        text_vectors(find_backbone(str(tmp_path)), ["cat"], SILENT)


def test_what_cannot_be_done_is_refused(tiny):
    with pytest.raises(InputError, match=r"features\.size must be 32"):
        build_encoder(tiny, size=64)
    with pytest.raises(InputError, match=r"features\.depth may be 0 at most"):
        build_encoder(tiny, depth=1)
    with pytest.raises(InputError, match="not valid Unicode"):
        text_vectors(tiny, ["caf\udce9"], SILENT)
    Path(tiny.preset, "tokenizer.json").unlink()
    with pytest.raises(InputError, match=r"has no tokenizer\.json"):
        text_vectors(tiny, ["cat"], SILENT)
    file = Path(tiny.preset, "model.safetensors")
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"Cannot read .*model\.safetensors"):
        build_encoder(tiny)


class Recorded(Progress):
    def __init__(self):
        self.events = []

    def note(self, text):
        self.events.append(text)

    @contextmanager
    def steps(self, job, total):
        yield self.events.append


def test_a_download_is_announced_and_made_once(tmp_path, monkeypatch):
    backbone, requests, contents = BACKBONES["siglip2-base"], [], bytes(3_500_000)

    progress = Recorded()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_response(200 if self.path.endswith(f"{backbone.revision}/tokenizer.json") else 404)
            self.send_header("X-Repo-Commit", backbone.revision)
            self.send_header("ETag", "1")
            self.send_header("Content-Length", str(len(contents)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(contents)

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        local = {"endpoint": f"http://127.0.0.1:{server.server_port}", "cache_dir": tmp_path, "token": False}
        monkeypatch.setattr(
            huggingface_hub, "hf_hub_download", partial(huggingface_hub.hf_hub_download, **local)
        )
        try:
            assert backbone_file(backbone, "tokenizer.json", progress).read_bytes() == contents
            requests.clear()
            backbone_file(backbone, "tokenizer.json", progress)
            assert not requests
            with pytest.raises(ZslError, match=r"Cannot download model\.safetensors .*404"):
                backbone_file(backbone, "model.safetensors", progress)
        finally:
            server.shutdown()
    note, *megabytes = progress.events
    assert "3 MB" in note
    assert sum(megabytes) == 3


@pytest.mark.pretrained
def test_the_base_model_gives_the_values_recorded_from_transformers():
    recorded = json.loads(Path(__file__).with_name("siglip2_base.json").read_text(encoding="utf-8"))
    backbone = BACKBONES["siglip2-base"]
    y, x = np.mgrid[:224, :224] / 224
    pixels = np.stack([255 * x, 255 * y, 255 * (1 - x)], axis=-1)
    pixels[(x - 0.4) ** 2 + (y - 0.55) ** 2 < 0.08] = (220, 20, 30)
    features = build_encoder(backbone, grid=14)(pixels.astype("uint8")[None])
    np.testing.assert_allclose(features["aligned"][0, ::96], recorded["aligned"], atol=1e-3)
    np.testing.assert_allclose(features["map"][0, 100, ::96], recorded["token 100"], atol=1e-3)

    given = [
        "A photo of a Red Circle.",
        "blue_square A+",
        "Ein grünes Dreieck 三角形",
        "very " * 100 + "long",
    ]
    tokenizer = siglip_text.load_tokenizer(backbone, SILENT)
    padded = [ids + [0] * (64 - len(ids)) for ids in recorded["ids"]]
    assert siglip_text.token_ids(tokenizer, given).tolist() == padded
    assert min(siglip_text.tokenise(tokenizer, "<eos> <pad>")[:-1]) > 1
    np.testing.assert_allclose(text_vectors(backbone, given, SILENT)[:, ::96], recorded["texts"], atol=1e-4)
