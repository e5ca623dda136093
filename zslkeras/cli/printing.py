"""Tables and JSON on stdout. Users' text is never read as markup."""

import json
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import Any

FIGURES = {
    "zsl": "ZSL    unseen images, choosing among unseen classes",
    "unseen": "U      unseen images, choosing among all classes",
    "seen": "S      seen images, choosing among all classes",
    "h": "H      harmonic mean of U and S",
    "ausuc": "AUSUC  area under the seen-unseen curve",
}
_EVIDENCE = {
    "names": "by name alone",
    "table": "with the table",
    "photos": "with the photos",
    "unlabelled": "with the unlabelled ones",
}


def print_json(value: Any, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent, allow_nan=False), flush=True)


def print_result(as_json: bool, value: Any, text: str, indent: int | None = 2) -> None:
    if as_json:
        print_json(value, indent)
    else:
        print(text, flush=True)


def say(text: str) -> None:
    """Tell the user something that is not the command's result."""
    print(text, file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*row)
    width = None if sys.stdout.isatty() else 160
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def print_report(report: dict[str, Any]) -> None:
    data, seeds = report["dataset"], report.get("seeds")
    setting = ", ".join(
        filter(
            None,
            [data["split"] and f"{data['split']} split", data["semantics"] != "names" and data["semantics"]],
        )
    )
    print(
        f"\n{data['name']}{f' ({setting})' if setting else ''}: {data['seen_classes']} seen and "
        f"{data['unseen_classes']} unseen classes\n{report['method']} on {report['backbone']}"
        f"{', fine-tuned' if report['finetune'] else ''}{', with words' if report.get('words') else ''}; "
        f"gate: {report['gate']}; "
        + (f"mean ± deviation of {seeds['count']} seeds\n" if seeds else f"seed {report['seed']}\n")
    )

    def cell(part: str, name: str) -> str:
        if report[part].get(name) is None:
            return "-"
        if seeds:
            return f"{seeds['mean'][part][name]:.1f} ± {seeds['deviation'][part][name]:.1f}"
        low_high = report[part].get("intervals", {}).get(name)
        return f"{report[part][name]:.1f}" + (" ({:.0f} to {:.0f})".format(*low_high) if low_high else "")

    rows = [(words, cell("test", name), cell("validation", name)) for name, words in FIGURES.items()]
    if report["validation"]["folds"] or report["test"]["ece"] is not None:
        print_table(("Accuracy, mean over classes (%)", "Test", "Validation estimate"), rows)
        print(f"\nGuessing would name {report['chance']:.1f}%.")
    if (added := report.get("evidence", {})).get("names") is not None:
        steps = (f"{added[kind]:.1f} {words}" for kind, words in _EVIDENCE.items() if added[kind] is not None)
        print(f"Validation H: {', '.join(steps)}.")
    if not report["validation"]["folds"]:
        print(
            "There is no estimate of this model's accuracy: that takes photos of 3 classes or more, and about 10 "
            "photos of each of 10 classes for a useful one."
        )
    elif report["test"]["zsl"] is None:
        print("No unseen test image was scored. The estimate comes from seen classes held out of training.")
    if report["detection"]["auroc"] is not None:
        auroc, baseline = cell("detection", "auroc"), report["detection"]["max_softmax"]["auroc"]
        print(f"Telling unseen images from seen ones: AUROC {auroc} (max-softmax {baseline:.1f}).")
    if (update := report.get("update")) and update["test_photos"]:
        print(
            f"On {update['test_photos']:,} photos that neither model learnt from, accuracy went from "
            f"{update['before']:.1f}% to {update['after']:.1f}%."
        )
    for warning in report["warnings"]:
        print(f"Warning: {warning}")
    if folder := report.get("folder"):
        print(f"Saved in {folder} after {report['seconds']['total']:.0f} s. Open its report.html, or try:")
        if report["backbone"] in ("ready features", "xlsa17"):
            print(f"  zslkeras.load({folder!r}).predict_features(vectors)  # in Python")
        else:
            print(f"  zslkeras predict {shlex.quote(folder)} IMAGE")
