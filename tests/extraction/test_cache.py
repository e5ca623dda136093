import shutil
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest

from tests.encoders.test_backbones import PIXELS, ported, random_network, relative_error
from tests.encoders.test_decoding import encoded, picture
from zslkeras.config.backbones import BACKBONES
from zslkeras.data.framing import Framing
from zslkeras.data.pictures import as_images
from zslkeras.encoders.building import build_encoder
from zslkeras.extraction import extract, runtimes
from zslkeras.extraction.cache import FeatureStore, cache_entries, clear_cache
from zslkeras.support.errors import InputError, ZslError
from zslkeras.support.layers import replaced
from zslkeras.support.progress import Progress

LAYOUT = {"pooled": ((3,), "float16"), "map": ((2, 3), "float16")}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def reads(monkeypatch):
    """The images that have been read for decoding."""
    seen, read = [], Framing.pixels
    monkeypatch.setattr(Framing, "pixels", lambda self, image: seen.append(image) or read(self, image))
    return seen


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{i}.png" for i in range(3)]
    for i, path in enumerate(paths):
        path.write_bytes(encoded(picture().rotate(40 * i), "PNG"))
    return paths


def tiny(seed=0, **options):
    keras.utils.set_random_seed(seed)
    return build_encoder(BACKBONES["tiny"], **options)


def pooled(encoder, images, precision="float32"):
    return extract.extract(encoder, images, precision, Progress()).batch(slice(None))["pooled"]


def digest(number):
    return number.to_bytes(16, "little")


def filled(numbers):
    store = FeatureStore({}, LAYOUT)
    store.prepare(len(numbers))
    values = {name: np.multiply.outer(numbers, np.ones(shape)) for name, (shape, _) in LAYOUT.items()}
    store.append([digest(number) for number in numbers], values)
    return store


def test_only_new_or_edited_images_are_decoded(files, reads):
    encoder = tiny()
    first = pooled(encoder, files)
    direct = encoder(np.stack([encoder.decode(path.read_bytes()) for path in files]))["pooled"]
    assert first == pytest.approx(direct.numpy(), rel=2e-3, abs=1e-5)

    reads.clear()
    moved = files[0].rename(files[0].with_name("moved.png"))
    np.testing.assert_array_equal(pooled(encoder, [files[2], moved]), first[[2, 0]])
    assert reads == []

    files[1].write_bytes(encoded(picture().rotate(170), "PNG"))
    assert not np.array_equal(pooled(encoder, files[1:])[0], first[1])
    assert reads == [files[1]]


def test_anything_that_changes_a_feature_misses_the_cache(files, reads):
    pooled(tiny(), files[:1])
    pooled(tiny(seed=1), files[:1])
    pooled(tiny(size=32), files[:1])
    pooled(tiny(grid=2), files[:1])
    pooled(tiny(), files[:1], "bfloat16")
    pooled(tiny(), files[:1])
    assert len(reads) == 5


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_another_version_of_the_runtime_misses_the_cache(files, reads, monkeypatch, precision):
    encoder = tiny()
    pooled(encoder, files[:1], precision)
    if precision == "int8":
        monkeypatch.setattr(runtimes, "version", lambda package: "99")
    else:
        monkeypatch.setattr(runtimes.tf, "__version__", "99")
    pooled(encoder, files[:1], precision)
    assert len(reads) == 2


def test_the_weights_are_hashed_once(files, monkeypatch):
    encoder, calls = tiny(), []
    identity = type(encoder).identity
    monkeypatch.setattr(type(encoder), "identity", lambda *arguments: calls.append(1) or identity(*arguments))
    pooled(encoder, files[:1], "int8")
    pooled(encoder, files, "int8")
    assert len(calls) == 1


def test_int8_tells_apart_outputs_of_one_shape():
    encoder = replaced(tiny(), branches={"twin": tiny(seed=1)})
    pixels = np.stack([encoder.resize(image) for image in PIXELS])
    features, expected = runtimes.build_runtime(encoder, "int8").run(pixels), encoder(pixels)
    assert relative_error(expected["twin_pooled"], expected["pooled"]) > 0.3
    for name, values in expected.items():
        assert relative_error(features[name], values) < 0.05, name


@pytest.fixture
def overlaps(monkeypatch):
    """For each call to a runtime, how many others were under way."""
    counts, running, stream = [], [], extract.stream

    def watched_stream(images, reader, problems):
        runtime = reader.runtime

        def run(pixels):
            counts.append(len(running))
            running.append(None)
            time.sleep(0.02)
            features = runtime.run(pixels)
            running.pop()
            return features

        return stream(
            images, replace(reader, build=lambda: replace(runtime, run=run, batch_size=4)), problems
        )

    monkeypatch.setattr(extract, "stream", watched_stream)
    return counts


def noise(count):
    return list(np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype="uint8"))


def test_float_extraction_runs_one_call_at_a_time_and_repeats_exactly(overlaps):
    encoder, images = ported(random_network("basic_block"), depth=2), as_images(noise(18))
    first = pooled(encoder, images)
    for _ in range(3):
        clear_cache()
        np.testing.assert_array_equal(pooled(encoder, images), first)
    assert overlaps == [0] * 20


def test_glances_run_one_at_a_time_and_are_cached(overlaps):
    encoder, images = ported(random_network("dinov2")), as_images(noise(10))
    first = extract.subject_boxes(encoder, images)
    np.testing.assert_array_equal(extract.subject_boxes(encoder, images[::-1]), first[::-1])
    assert overlaps == [0] * 3
    assert [entry.description for entry in cache_entries()] == ["random at 56 pixels, float32"]


@pytest.mark.parametrize("value", [np.nan, np.inf, -70_000])
def test_a_feature_that_float16_cannot_hold_is_refused_and_not_cached(files, monkeypatch, value):
    encoder = tiny()
    pooled(encoder, files[:1])

    def run(pixels):
        features = {name: values.numpy() for name, values in encoder(pixels).items()}
        features["map"][1, 0, 0] = value
        return features

    monkeypatch.setattr(extract, "build_runtime", lambda *_: runtimes.Runtime(run, 4))
    with pytest.raises(ZslError, match=r"2\.png: its features are not finite"):
        pooled(encoder, files)
    assert [entry.images for entry in cache_entries()] == [1]


def test_unreadable_images_are_named_together_before_any_work(files, reads):
    files[0].write_bytes(b"text")
    files[2].write_bytes(files[2].read_bytes()[:200])
    with pytest.raises(InputError, match=r"(?s)0\.png.*2\.png"):
        pooled(tiny(), files)
    assert reads == []


def test_a_jpeg_that_only_looks_whole_is_named_and_the_other_features_are_kept(files, reads):
    whole = encoded(picture(), "JPEG")
    # Its first Huffman table is given a number that no table may have.
    at = whole.index(b"\xff\xc4") + 4
    files[1].write_bytes(whole[:at] + b"\x0f" + whole[at + 1 :])
    with pytest.raises(InputError, match=r"1\.png: damaged"):
        pooled(tiny(), files)
    assert sorted(reads) == files
    pooled(tiny(), files[::2])
    assert len(reads) == 3


@pytest.mark.parametrize("name", ["map", "pooled", "index"])
def test_a_file_cut_short_costs_only_its_last_rows(name):
    store = filled([1, 2, 3])
    (store.folder / name).write_bytes((store.folder / name).read_bytes()[:-3])
    assert store.find([digest(1), digest(2), digest(3)]).tolist() == [0, 1, -1]
    filled([3])
    assert store.arrays()["map"][store.find([digest(n) for n in (1, 2, 3)]), 0, 0].tolist() == [1, 2, 3]


def test_a_changed_byte_is_noticed():
    store = filled([1, 2, 3])
    contents = bytearray((store.folder / "map").read_bytes())
    contents[13] ^= 1
    (store.folder / "map").write_bytes(contents)
    assert store.find([digest(1), digest(2), digest(3)]).tolist() == [0, -1, 2]


def test_two_processes_can_write_at_once():
    script = (
        "import sys, numpy as np; from zslkeras.extraction.cache import FeatureStore\n"
        f"store = FeatureStore({{}}, {LAYOUT}); store.prepare(1); print(flush=True); input()\n"
        "for n in range(int(sys.argv[1]), 600, 2):\n"
        "    store.append([n.to_bytes(16, 'little')], {'pooled': np.full((1, 3), n), 'map': np.full((1, 2, 3), n)})"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", script, start], **pipes) for start in "01"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0]
    store = FeatureStore({}, LAYOUT)
    assert store.arrays()["map"][store.find([digest(n) for n in range(600)]), 1, 2].tolist() == list(
        range(600)
    )


def test_a_full_disk_is_noticed_before_the_work(files, reads, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=100))
    with pytest.raises(ZslError, match="are needed"):
        pooled(tiny(), files)
    assert reads == []


def test_a_cache_that_cannot_be_written_still_serves_what_it_has(files):
    first = pooled(tiny(), files[:2])
    # Permissions do not stop root, so a folder stands in the way of the first write.
    (recipe,) = FeatureStore({}, LAYOUT).folder.parent.glob("*/recipe.json")
    recipe.unlink()
    recipe.mkdir()
    np.testing.assert_array_equal(pooled(tiny(), files[:2]), first)
    with pytest.raises(ZslError, match="ZSLKERAS_CACHE"):
        pooled(tiny(), files)


def test_clearing_spares_files_that_are_not_ours(files, cache):
    pooled(tiny(), files)
    (cache / "features" / "notes.txt").write_text("mine")
    (cache / "sentences").mkdir()
    (cache / "sentences" / "zslkeras-0.npy").write_text("ours")
    assert [entry.images for entry in cache_entries()] == [3, None]
    assert clear_cache() > 3 * 64 * 64 * 2
    assert [path.name for path in cache.rglob("*") if path.is_file()] == ["notes.txt"]
