"""Time and peak anonymous memory of whole commands, with CUB already in the cache. Linux only.

python -m benchmarks.commands [everyday] [scale] [classes] [files] [tune]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import machine, record
from zslkeras.data import DataSource, load_task, write_shapes
from zslkeras.data.writing import write_csv


def measured(name, arguments, folder, status=0):
    """Run Python with `arguments`. Returns a row of the table, the memory over time, and what it printed."""
    started, memory = time.perf_counter(), [0]
    with tempfile.TemporaryFile("w+") as printed:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], cwd=folder, stdout=printed, stderr=subprocess.DEVNULL
        )
        while process.poll() is None:
            if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                memory.append(int(found[1]) * 1024 / 1e9)
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        if process.returncode != status:
            raise RuntimeError(f"{name} exited with {process.returncode}.")
        printed.seek(0)
        return (
            {"command": name, "seconds": seconds, "peak_gb": max(memory), **machine()},
            memory,
            printed.read(),
        )


def command(text, folder, status=0):
    return measured(f"zslkeras {text}", ["-m", "zslkeras", *text.split()], folder, status)


def everyday(folder):
    task = load_task(DataSource(dataset="cub"))
    (folder / "photo.jpg").symlink_to(task.images[0])
    (folder / "200-photos").mkdir()
    for image in task.images[::23][:200]:
        (folder / "200-photos" / image.name).symlink_to(image)
    write_csv(
        folder / "new.csv", ["class", *task.classes.columns], [["new", *range(len(task.classes.columns))]]
    )
    yield command("--help", folder)[0]
    yield command("fit --dataset cub --gate firm", folder, status=2)[0]
    yield measured("import tensorflow", ["-c", "import tensorflow"], folder)[0]
    for text in (
        "fit --dataset cub --out cub",
        "fit --dataset cub --method prototypes",
        "fit --dataset shapes",
        "predict cub photo.jpg",
        "predict cub 200-photos",
        "predict cub 200-photos --precision float32",
        "evaluate cub --dataset cub",
        "explain cub photo.jpg --out figure.png",
        "add-classes cub --classes new.csv --out extended",
        "export cub --to served",
    ):
        yield command(text, folder)[0]


def fit_generated(folder, classes, each):
    rng = np.random.default_rng(0)
    vectors, labels = rng.normal(size=(classes, 32)), np.repeat(np.arange(classes), each)
    means = np.float32(vectors @ rng.normal(size=(32, 384)))
    features = means[labels] + 14 * rng.standard_normal((len(labels), 384), "float32")
    names = np.array([f"c{i}" for i in range(classes)])
    np.savez(folder / f"{len(labels)}-images.npz", features=features, labels=names[labels])
    table = np.round(vectors @ rng.normal(size=(32, 312)), 3).tolist()
    write_csv(
        folder / f"{classes}-classes.csv",
        ["class", *(f"a{i}" for i in range(312))],
        ([n, *row] for n, row in zip(names, table, strict=True)),
    )
    (folder / "unseen.txt").write_text("\n".join(names[::4]))
    data = f"--features {len(labels)}-images.npz --classes {classes}-classes.csv --unseen unseen.txt"
    row, _, printed = command(f"fit {data} --json", folder)
    return {**row, "h": json.loads(printed)["test"]["h"]}


def scale(folder):
    """Generated features, as many as CUB's and ten times that, in images and in classes."""
    for classes in (200, 2000):
        yield fit_generated(folder, classes, 59)


def classes(folder):
    """The most that a table may have."""
    yield fit_generated(folder, 20_000, 5)


def files(folder):
    """Memory should not grow with the files. They are drawings, each unlike any other in its last bytes."""
    command("fit --dataset shapes --shots 10 --out shapes", folder)
    drawings = [path.read_bytes() for path in sorted(write_shapes(folder / "drawn", 4).images.rglob("*.png"))]
    for number in range(100_000):
        path = folder / "100000-files" / f"{number // 10_000}" / f"{number // 100}" / f"{number % 100}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(drawings[number % len(drawings)] + number.to_bytes(4))
    for text in ("predict shapes 100000-files --csv answers.csv", "sort shapes 100000-files --to sorted"):
        row, memory, _ = command(text, folder)
        tenths = " ".join(f"{1000 * max(part):.0f}" for part in np.array_split(memory, 10))
        yield {**row, "notes": f"peak MB by tenth {tenths}"}


def tune(folder):
    row, memory, printed = command("tune --dataset cub --set validation.folds=1 --out search --json", folder)
    result = json.loads(printed)
    trials = [path for path in (folder / "search").rglob("*") if path.is_file() and "model" not in path.parts]
    quarters = [round(max(part), 2) for part in np.array_split(memory, 4)]
    yield {
        **row,
        "h": result["report"]["test"]["h"],
        "notes": f"trials took {sum(trial['seconds'] or 0 for trial in result['trials']):.0f} s and left "
        f"{sum(map(os.path.getsize, trials)) / 1e6:.1f} MB; peak GB by quarter {' '.join(map(str, quarters))}",
    }


def main():
    parts = {part.__name__: part for part in (everyday, scale, classes, files, tune)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            for row in parts[name](Path(folder)):
                record("commands", [row], key=("command",))


if __name__ == "__main__":
    main()
