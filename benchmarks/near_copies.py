"""How well near-copies are found, what that costs, and what copies do to a report.

python -m benchmarks.near_copies [errors] [scale] [leak] [--backbone dinov2-small] [--seeds 3]

errors  distinct pictures that are merged, and copies that are missed, on each subject under $ZSLKERAS_DATA
scale   the search among 5,000 and 50,000 looks, half of them copies of the others
leak    the reported S on 12 classes of birds, before and after resized copies join their folders
"""

import argparse
import io
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image

from benchmarks.common import fit_once, machine, record
from zslkeras.data import DataSource, load_task, write_shapes
from zslkeras.data.images import images_below
from zslkeras.data.near_copies import LOOK, NO_CLASS, are_close, first_alike, image_looks
from zslkeras.data.writing import write_csv

COPIES = {
    "jpeg_90": ("JPEG", 1, 90),
    "jpeg_60": ("JPEG", 1, 60),
    "webp": ("WEBP", 1, 80),
    "larger_jpeg": ("JPEG", 1.5, 75),
    "half_png": ("PNG", 0.5, None),
    "half_jpeg": ("JPEG", 0.5, 75),
    "quarter_jpeg": ("JPEG", 0.25, 75),
}
COPIED = 200


def copy_of(picture: PIL.Image.Image, kind: str) -> bytes:
    (file_format, scale, quality), encoded = COPIES[kind], io.BytesIO()
    resized = picture.convert("RGB").resize((round(picture.width * scale), round(picture.height * scale)))
    resized.save(encoded, file_format, quality=quality)
    return encoded.getvalue()


def merged(looks: list[bytes | None]) -> np.ndarray:
    return first_alike(looks, np.full(len(looks), NO_CLASS))


def errors(data: Path, scratch: Path) -> None:
    subjects = {folder.name: images_below(folder) for folder in sorted(data.glob("subjects/*/"))}
    subjects["birds"] = images_below(data / "CUB_200_2011/images")[-3000:]
    subjects["shapes"] = images_below(write_shapes(scratch / "shapes", 100).images)
    for name, files in subjects.items():
        looks = image_looks(files)
        first = merged(looks)
        joined = [(files[first[row]], files[row]) for row in np.flatnonzero(first != np.arange(len(files)))]
        for one, other in joined:
            print(f"  {one.parent.name}/{one.name} = {other.parent.name}/{other.name}")
        row = {"subject": name, "pictures": len(files), "merged": len(joined), "copies_of_each_kind": COPIED}
        chosen = np.random.default_rng(0).permutation(len(files))[:COPIED]
        for kind in COPIES:
            first = merged(looks + image_looks([copy_of(PIL.Image.open(files[i]), kind) for i in chosen]))
            row[f"missed_{kind}"] = int((first[len(files) :] != first[chosen]).sum())
        record("near_copies", [row], key=["subject"])


def scale(data: Path) -> None:
    rng, crops = np.random.default_rng(0), []
    for file in images_below(data / "CUB_200_2011/images")[:5000]:
        picture = PIL.Image.open(file).convert("RGB").resize((160, 160))
        for left, top in ((0, 0), (64, 0), (32, 32), (0, 64), (64, 64)):
            crop = picture.crop((left, top, left + 96, top + 96))
            crops.append((copy_of(crop, "jpeg_90"), copy_of(crop, "half_jpeg")))
    pairs = np.array(image_looks([each for pair in crops for each in pair]), object).reshape(-1, 2)
    for count in (5_000, 50_000):
        looks = rng.permutation(pairs)[: count // 2].ravel().tolist()
        merged(looks[:10])
        started = time.process_time()
        first = merged(looks)
        seconds = time.process_time() - started
        is_close = are_close(*np.frombuffer(b"".join(looks), LOOK).reshape(-1, 2).T)
        lost = int((is_close & (first[::2] != first[1::2])).sum())
        row = {"looks": count, "cpu_seconds": seconds, "close_pairs": int(is_close.sum()), "not_found": lost}
        record("near_copies_scale", [row | machine()], key=["looks"])


def leak(data: Path, scratch: Path, backbone: str, seeds: int) -> None:
    cub = load_task(DataSource(dataset="cub", data_dir=data))
    # Sparrows, which are hard enough for a leak to show.
    chosen = [label for label, name in enumerate(cub.classes.names) if "sparrow" in name.lower()][:12]
    table = [[cub.classes.names[label], *cub.classes.vectors[label]] for label in chosen]
    write_csv(scratch / "classes.csv", ["class", *cub.classes.columns], table)
    for label in chosen:
        for number, row in enumerate(np.flatnonzero(cub.labels == label)[:13]):
            for variant, is_copied in {"none": False, "a third": number % 3 == 0, "all": True}.items():
                folder = scratch / variant / cub.classes.names[label]
                folder.mkdir(parents=True, exist_ok=True)
                photo = cub.images[row].copy_into(folder)
                if is_copied:
                    (folder / f"small {photo.name}").write_bytes(copy_of(PIL.Image.open(photo), "half_jpeg"))
    options = {
        "classes": scratch / "classes.csv",
        "unseen": [row[0] for row in table[:2]],
        "backbone": backbone,
    }
    options |= {"method": "prototypes", "unseen_share": None}
    for seed in range(seeds):
        row = {"backbone": backbone, "seed": seed}
        for variant in ("none", "a third", "all"):
            report = fit_once(None, images=scratch / variant, seed=seed, **options).report
            row[f"seen, {variant} copied"] = report["test"]["seen"]
        record("near_copies_leak", [row], key=["backbone", "seed"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=["errors", "scale", "leak"])
    parser.add_argument("--backbone", default="dinov2-small")
    parser.add_argument("--seeds", type=int, default=3)
    options, data = parser.parse_args(), Path(os.environ["ZSLKERAS_DATA"])
    with tempfile.TemporaryDirectory() as scratch:
        parts = {
            "errors": lambda: errors(data, Path(scratch)),
            "scale": lambda: scale(data),
            "leak": lambda: leak(data, Path(scratch), options.backbone, options.seeds),
        }
        for part in options.parts or parts:
            parts[part]()


if __name__ == "__main__":
    main()
