"""What close-ups change in validation H, with the subject filling the picture and with it small.

python -m benchmarks.close_ups [--photos ...] [--variants ...] [--backbone dinov2-small] [--shots 10] [--seeds 3]

`--backbone words` is the default with words, which may add a second backbone.
"widened" stands in for whole photos: each cropped bird lies somewhere on a background, and covers 15 to 55% of it.
"""

import argparse
import io
from dataclasses import replace

import numpy as np
import PIL.Image
from PIL.ImageFilter import GaussianBlur
from sklearn.datasets import load_sample_image

from benchmarks.bench import Bench
from benchmarks.common import record
from zslkeras.config.backbones import has_words
from zslkeras.config.precedence import changed
from zslkeras.data import DataSource, load_task
from zslkeras.data.splits import keep_shots
from zslkeras.support.layers import replaced
from zslkeras.support.progress import Progress
from zslkeras.training.close_up_choice import takes_close_ups

WIDTH, HEIGHT = 512, 384
PHOTOS = ("cropped", "widened", "shapes")
VARIANTS = {
    "whole": {"features.close_up": False},
    "close-up": {"features.close_up": True},
    "close-up, run in float32": {"features.close_up": True},
    "whole at 336 pixels": {"features.close_up": False, "features.size": 336},
}


def widened(file, scenery, rng):
    """The bird's own edges, smeared outwards and blended with a part of `scenery`, are its background."""
    bird = PIL.Image.open(file).convert("RGB")
    scale = np.sqrt(rng.uniform(0.15, 0.55) * WIDTH * HEIGHT / (bird.width * bird.height))
    scale = min(scale, WIDTH / bird.width, HEIGHT / bird.height)
    bird = bird.resize((int(scale * bird.width), int(scale * bird.height)))
    left, top = rng.integers([WIDTH - bird.width + 1, HEIGHT - bird.height + 1]).tolist()
    margins = ((top, HEIGHT - top - bird.height), (left, WIDTH - left - bird.width), (0, 0))
    smeared = PIL.Image.fromarray(np.pad(bird, margins, "edge")).filter(GaussianBlur(25))
    x, y = rng.integers([scenery.width - WIDTH // 2, scenery.height - HEIGHT // 2]).tolist()
    behind = scenery.resize((WIDTH, HEIGHT), box=(x, y, x + WIDTH // 2, y + HEIGHT // 2))
    photo = PIL.Image.blend(smeared, behind.filter(GaussianBlur(rng.uniform(0, 3))), 0.4)
    mask = PIL.Image.fromarray(np.pad(np.full((bird.height - 8, bird.width - 8), 255, "uint8"), 4))
    photo.paste(bird, (left, top), mask.filter(GaussianBlur(3)))
    photo.save(encoded := io.BytesIO(), "JPEG", quality=92)
    return encoded.getvalue()


def task_of(photos, shots):
    task = keep_shots(load_task(DataSource(dataset="shapes" if photos == "shapes" else "cub")), shots, seed=0)
    if photos != "widened":
        return task
    scenery, images = PIL.Image.fromarray(load_sample_image("china.jpg")), list(task.images)
    for row in task.train:
        images[row] = widened(images[row], scenery, np.random.default_rng(row))
    return replace(task, images=images)


def validation_figures(task, variant, backbone, seeds):
    given = {"words": True} if backbone == "words" else {"backbone": backbone, "words": has_words(backbone)}
    # Only a second backbone takes close-ups, and it chooses for itself.
    settings = {} if (backbone, variant) == ("words", "close-up") else VARIANTS[variant]
    bench, exact = Bench(task, settings, **given), None
    if variant.endswith("float32"):
        exact = Bench(task, {**VARIANTS[variant], "features.precision": "float32"}, backbone=backbone)
    runs = [bench.validation(seed, exact) for seed in range(seeds)]
    automatic = changed(bench.settings, {"features.close_up": "auto"})
    readers = [*bench.source.encoder.branches.values(), bench.source.encoder]
    by_default = takes_close_ups(replaced(readers[0], close_up=False), task, automatic, Progress())
    return {
        "has_partner": bool(bench.source.encoder.branches),
        "zsl": np.mean([run["zsl"] for run in runs]),
        "h": np.mean([run["h"] for run in runs]),
        "h_deviation": np.std([run["h"] for run in runs], ddof=1) if seeds > 1 else None,
        "auto_takes_close_ups": by_default,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", nargs="+", choices=PHOTOS, default=PHOTOS)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["whole", "close-up"])
    parser.add_argument("--backbone", default="dinov2-small")
    parser.add_argument("--shots", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    given = {name: getattr(arguments, name) for name in ("backbone", "shots", "seeds")}
    for photos in arguments.photos:
        task = task_of(photos, arguments.shots)
        for variant in arguments.variants:
            figures = validation_figures(task, variant, arguments.backbone, arguments.seeds)
            row = {"photos": photos, "variant": variant, **given, **figures}
            record("close_ups", [row], key=("photos", "variant", "backbone"))


if __name__ == "__main__":
    main()
