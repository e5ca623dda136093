import tracemalloc

import numpy as np
import pytest

from zslkeras import InputError
from zslkeras.data.sources import feature_files

VECTORS = np.random.default_rng(0).normal(size=(2000, 512)).astype("float32")
LABELS = np.array(["ant", "bee"] * 1000)


@pytest.mark.parametrize(
    ("save", "stored"),
    [
        (np.savez, VECTORS),
        (np.savez_compressed, VECTORS.astype(">f8")),
        (np.savez, VECTORS.T),
        (np.savez, VECTORS.T.copy()),
    ],
    ids=["plain", "compressed doubles", "transposed", "in columns"],
)
def test_vectors_are_read_a_block_at_a_time(save, stored, tmp_path, monkeypatch):
    monkeypatch.setattr(feature_files, "_BLOCK_BYTES", 2**16)
    save(tmp_path / "f.npz", features=stored, labels=LABELS)
    tracemalloc.start()
    rows = feature_files.feature_rows(tmp_path / "f.npz", ["ant", "bee"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < VECTORS.nbytes / 4
    assert rows.features.dtype == np.float32
    assert np.array_equal(rows.features, VECTORS)


def test_a_changed_byte_among_the_vectors_is_found(tmp_path):
    np.savez(path := tmp_path / "f.npz", features=VECTORS, labels=LABELS)
    contents = bytearray(path.read_bytes())
    contents[100_000] ^= 1
    path.write_bytes(contents)
    with pytest.raises(InputError, match="cannot be read"):
        feature_files.feature_rows(path, ["ant", "bee"])
