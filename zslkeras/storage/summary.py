"""What a model knows and how it was made. This needs no TensorFlow."""

from collections.abc import Sequence
from typing import Any

from zslkeras.data.names import counted
from zslkeras.data.task import ClassTable
from zslkeras.storage.manifest import Provenance

type Info = dict[str, Any]

_MADE = ("backbone", "precision", "words", "method", "gate", "recipe", "finetune", "seed", "version")


def why_not_updatable(provenance: Provenance, has_memory: bool) -> str | None:
    if provenance.trained_from_block is not None:
        return (
            "Its backbone was trained on its photos, so what it made of them cannot be learnt from again. "
            "Fit again on all the photos, or use `add-classes` for classes that have few or none."
        )
    if not has_memory:
        return (
            "An earlier release made it, and kept nothing of its photos. Fit once more, with --config on its "
            "config.toml, or use `add-classes`."
        )
    return None


def info(classes: ClassTable, seen: Sequence[Any], provenance: Provenance, has_memory: bool) -> Info:
    report, has_table = provenance.report, bool(classes.columns)

    def of_class(index: int, name: str) -> Info:
        photos, tested, right = (
            (None, 0, 0) if provenance.photos is None else provenance.photos.get(name, (0, 0, 0))
        )
        return {
            "name": name,
            "seen": bool(seen[index]),
            "row": has_table and (classes.rows is None or any(classes.rows[index].values())),
            "photos": photos,
            "test_photos": tested,
            "accuracy": 100 * right / tested if tested else None,
        }

    return {
        "dataset": report["dataset"]["name"],
        **{key: report.get(key) for key in _MADE},
        "about": provenance.settings.get("about", ""),
        "validation": report["validation"],
        "history": list(provenance.history),
        "can_update": why_not_updatable(provenance, has_memory) is None,
        "classes": [of_class(index, name) for index, name in enumerate(classes.names)],
    }


def headline(facts: Info) -> str:
    seen, h = sum(each["seen"] for each in facts["classes"]), facts["validation"]["h"]
    estimate = (
        ""
        if h is None
        else "; estimated H {:.0f} ({:.0f} to {:.0f})".format(h, *facts["validation"]["intervals"]["h"])
    )
    return (
        f"{facts['dataset']}: {counted(len(facts['classes']), 'class')}, {seen:,} of them seen; "
        f"{facts['method']} on {facts['backbone']}{', with words' * bool(facts['words'])}{estimate}"
    )
