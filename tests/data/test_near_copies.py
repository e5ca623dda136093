import io

import numpy as np
import PIL.Image
import pytest
from PIL import ExifTags

from zslkeras.data import DataSource, load_task, near_copies
from zslkeras.data.near_copies import LOOK, NO_CLASS, first_alike, image_looks, looks_cache
from zslkeras.data.writing import write_csv
from zslkeras.extraction.cache import clear_cache

NAMES = ("ant", "bee", "cat", "dog")


def photo(seed):
    """Smooth blotches of colour, different for each seed."""
    blotches = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return PIL.Image.fromarray(blotches).resize((160, 120))


def encoded(picture, kind="JPEG", **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def merged(images, labels=None):
    return first_alike(image_looks(images), np.array(labels or [NO_CLASS] * len(images))).tolist()


def write_photos(folder, count=10):
    for label, name in enumerate(NAMES):
        (folder / name).mkdir(parents=True)
        for number in range(count):
            photo([label, number]).save(folder / name / f"{number}.jpg", quality=95)
    return sorted(folder.glob("*/*.jpg"))


def shrunk(original, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.open(original).resize((96, 72)).save(path)
    return path


def load(images, **options):
    return load_task(DataSource(images=images, unseen=options.pop("unseen", None)), words=True, **options)


def sides(task):
    return [[task.images[row] for row in rows] for rows in (task.train, task.test)]


def test_copies_of_every_kind_are_one_photo():
    picture, turned = photo(0), PIL.Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    copies = [
        encoded(picture, "PNG"),
        encoded(picture, quality=60),
        encoded(picture, "WEBP"),
        encoded(picture.resize((80, 60))),
        encoded(picture.resize((1600, 1200))),
        encoded(picture.resize((100, 100)), "BMP"),
        encoded(picture.rotate(90, expand=True), exif=turned),
    ]
    assert merged([encoded(photo(1)), *copies, b"junk", copies[1][:900]]) == [0, *[1] * 7, 8, 9]


def test_pictures_that_are_merely_alike_stay_apart(drawn):
    files = sorted(drawn.images.glob("*/*.png"))
    assert merged(files) == list(range(len(files)))
    # Equally bright, so that only the colour tells.
    grey = np.asarray(photo(0).convert("L"))[..., None] // 2 + 60
    tinted = [np.uint8(grey + np.array(tint)) for tint in ((40, -20, 0), (-40, 20, 0))]
    assert merged([encoded(PIL.Image.fromarray(pixels)) for pixels in tinted]) == [0, 1]


def test_a_fixed_camera_is_not_taken_for_one_photo():
    frames = []
    for number in range(12):
        frame = photo(0)
        frame.paste("black", (12 * number, 50, 12 * number + 4, 54))
        frames.append(encoded(frame, "PNG"))
    assert merged(frames, [0] * 12) == [0] * 12
    assert merged(frames, [0, 1] * 6) == list(range(12))


def test_copies_are_found_among_many_looks():
    rng = np.random.default_rng(0)
    looks = rng.integers(0, 256, (5000, LOOK.itemsize), np.uint8)
    copies = looks.copy()
    flipped = rng.permuted(np.tile(np.arange(144) < 10, (5000, 1)), axis=1)
    copies[:, :18] ^= np.packbits(flipped, axis=1)
    first = first_alike([look.tobytes() for look in (*looks, *copies)], np.full(10_000, NO_CLASS))
    assert first.tolist() == [*range(5000)] * 2


def test_a_picture_is_decoded_once_and_a_damaged_cache_costs_only_time(monkeypatch, tmp_path):
    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path))
    images = [encoded(photo(0)), encoded(photo(1))]
    looks = image_looks(images)
    with monkeypatch.context() as patch:
        patch.setattr(near_copies, "read_upright", None)
        assert image_looks(images[::-1]) == looks[::-1]
    looks_cache().write_bytes(b"junk" * 100)
    assert image_looks(images) == looks
    assert (clear_cache(), looks_cache().exists()) == (400, False)


@pytest.mark.parametrize("seed", [0, 1])
def test_adding_copies_changes_neither_side(tmp_path, seed):
    originals = write_photos(tmp_path)
    before = load(tmp_path, seed=seed, unseen="dog")
    for path in originals[::3]:
        shrunk(path, path.with_name(f"(small) {path.stem}.bmp"))
        path.copy(path.with_name(f"(copy) {path.name}"))
    after = load(tmp_path, seed=seed, unseen="dog")
    assert sides(after) == sides(before)
    assert "Left out 28 rows, as smaller or equal copies" in after.notes[0]


def test_a_near_copy_under_another_class_is_named_and_stays_beside_its_original(tmp_path):
    original = write_photos(tmp_path)[0]
    copy = shrunk(original, tmp_path / "bee" / "copy.jpg")
    for seed in range(8):
        task = load(tmp_path, seed=seed)
        assert sorted((original in side, copy in side) for side in sides(task)) == [(0, 0), (1, 1)]
    assert str(copy) in task.notes[0]
    train, test = sides(load(tmp_path, unseen="bee"))
    assert not (original in train and copy in test)


def test_a_given_split_does_not_train_on_near_copies_of_its_test(tmp_path):
    originals = write_photos(tmp_path / "train", 3)
    copy = shrunk(originals[0], tmp_path / "test" / "ant" / "copy.png")
    assert sides(load(tmp_path)) == [originals[1:], [copy]]


@pytest.mark.parametrize("is_given", [False, True])
def test_sites_do_not_cross_sides_for_unseen_classes(tmp_path, is_given):
    files = write_photos(tmp_path / "photos")
    rows = [[path, path.parent.name, path.stem, "test" if path.stem in "01" else "train"] for path in files]
    write_csv(tmp_path / "m.csv", ["path", "class", "group", "split" if is_given else "notes"], rows)
    task = load(tmp_path / "m.csv", unseen="dog")
    train, test = ({path.stem for path in side} for side in sides(task))
    assert (len(train), len(test), train & test) == (8, 2, set())
    assert np.bincount(task.labels[task.test]).tolist() == [2, 2, 2, 2]
    assert any(note.startswith("Left out 8 rows, of unseen classes") for note in task.notes)


@pytest.mark.parametrize("split", [{}, {"split": ["train"] * 40 + ["test"] * 8}])
def test_identical_vectors_stay_on_one_side(tmp_path, split):
    vectors = np.random.default_rng(0).normal(size=(40, 3))
    vectors[:, 0] = 0
    features = np.concatenate([vectors, vectors[:8] * [-1, 1, 1]])
    np.savez(tmp_path / "f.npz", features=features, labels=NAMES * 12, **split)
    write_csv(tmp_path / "t.csv", ["class", "size"], zip(NAMES, range(4), strict=True))
    task = load_task(DataSource(features=tmp_path / "f.npz", classes=tmp_path / "t.csv"))
    assert not set(task.train % 40) & set(task.test % 40)
    assert len(task.train) + len(task.test) == (40 if split else 48)
