"""What the benchmark scripts share: fits that leave nothing behind, peers, and result tables."""

import csv
import json
import os
import platform
import re
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"


def machine() -> Row:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", info)
    return {
        "cpu": name[1] if name else platform.processor(),
        "cores": os.cpu_count(),
        "cpu_has_bfloat16": "avx512_bf16" in info or "amx_bf16" in info,
    }


def fit_once(dataset: Any, **options: Any) -> Any:
    """`zslkeras.fit` in a temporary folder, without the export, and as a benchmark is fitted: with no words."""
    import zslkeras

    with tempfile.TemporaryDirectory() as folder:
        usual = {"out": folder, "export": False, "verbose": False, "words": False, "unseen_share": 0.5}
        if dataset != "shapes":
            options["settings"] = {"validation.cautious": False, **(options.get("settings") or {})}
        return zslkeras.fit(dataset, **usual | options)


def figures(report: Row, part: str = "test") -> Row:
    """ZSL, U, S and H from a report, with their deviations if it has several seeds."""
    seeds, row = report.get("seeds"), {}
    for name in ("zsl", "unseen", "seen", "h"):
        row[name] = (seeds["mean"] if seeds else report)[part][name]
        row[f"{name}_deviation"] = seeds["deviation"][part][name] if seeds else None
    return {"rows_scored": part, "seeds": seeds["count"] if seeds else 1, **row}


def over_seeds(runs: Sequence[Row]) -> Row:
    row: dict[str, Any] = {"seeds": len(runs)}
    for name in runs[0]:
        values = [figures[name] for figures in runs]
        row[name] = statistics.fmean(values)
        row[f"{name}_deviation"] = statistics.stdev(values) if len(runs) > 1 else None
    return row


def run_json(python: str, module: str, *arguments: object) -> Any:
    """Run a module under another Python, such as the peers' own, and read the JSON on its last line."""
    command = [python, "-m", module, *map(str, arguments)]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{finished.stderr[-2000:]}")
    return json.loads(finished.stdout.splitlines()[-1])


def record(table: str, rows: Sequence[Row], key: Sequence[str]) -> None:
    """Print `rows` and put them in results/TABLE.csv, replacing any with the same values under `key`."""
    path, kept = RESULTS / f"{table}.csv", {}
    # A timing replaces only those of the same kind of machine.
    key = [*key, *(name for name in machine() if name in rows[0])]
    if path.exists():
        with path.open(newline="") as file:
            kept = {tuple(row[name] for name in key): row for row in csv.DictReader(file)}
    for row in rows:
        rounded = {
            name: round(value, 3) if isinstance(value, float) else value for name, value in row.items()
        }
        print(
            ", ".join(f"{name} {value}" for name, value in rounded.items() if value is not None), flush=True
        )
        kept[tuple(str(row[name]) for name in key)] = rounded
    columns = dict.fromkeys(name for row in kept.values() for name in row)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(kept.values())
