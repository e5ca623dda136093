"""The accuracy tables. Each row is one `zslkeras fit` command.

python -m benchmarks.accuracy [ROW...] [--seeds 3] [--no-test]
"""

import argparse
import contextlib
import io
import json
import shlex
import tempfile

from benchmarks.common import figures, record
from zslkeras.cli import app

ROWS = {
    "default": "--dataset cub",
    "setnet": "--dataset cub --method setnet",
    "prototypes": "--dataset cub --method prototypes",
    "sentences": "--dataset cub --semantics sentences",
    "best": "--dataset cub --recipe best",
    "words": "--dataset cub --words --about birds",
    "resnet50": "--dataset cub --backbone resnet50",
    "resnet18": "--dataset cub --backbone resnet18",
    "shapes": "--dataset shapes",
    **{
        f"{method}-{shots}-shots": f"--dataset cub --method {method} --shots {shots}"
        for shots in (10, 5, 2, 1)
        for method in ("ensemble", "prototypes", "setnet", "tdcss")
    },
}


def report_of(options):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as printed:
        app(["fit", *shlex.split(options), "--json", "--no-export", "--out", folder], standalone_mode=False)
    return json.loads(printed.getvalue())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-test", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.rows:
        options = f"{ROWS[name]} --seeds {arguments.seeds}" + " --no-test" * arguments.no_test
        report = report_of(options)
        mean = report["seeds"]["mean"] if "seeds" in report else report
        row = {
            "row": name,
            "command": f"zslkeras fit {options}",
            **{key: report["dataset"][key] for key in ("split", "semantics")},
            **{key: report[key] for key in ("backbone", "method", "gate", "precision")},
            **figures(report, "validation" if arguments.no_test else "test"),
            **{key: mean["test"][key] for key in ("ausuc", "ece", "p_unseen_ece")},
            "auroc": mean["detection"]["auroc"],
            "validation_h": mean["validation"]["h"],
        }
        record("accuracy", [row], key=("row", "rows_scored"))


if __name__ == "__main__":
    main()
