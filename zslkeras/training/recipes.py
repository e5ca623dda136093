"""The defaults that a recipe, a method or a backbone puts in place of those in `settings`."""

from typing import Any

from zslkeras.training import tdcss_settings

Overrides = dict[str, Any]

_PAPER_SGD: Overrides = {
    "optimizer": "sgd",
    "one_cycle": False,
    "decay": 1e-4,
    "batch_size": 16,
    "most_steps": 0,
}

_SETNET_PAPER: Overrides = {
    "method": "setnet",
    "gate": "hard",
    "backbone": "resnet101",
    "finetune": True,
    "features": {"crop": 0.875, "close_up": False, "depth": 0, "root": False},
    "setnet": {"cosine": False, "hidden": 1024, "dropout": 0.0, "hub": 0.0, "twin": True},
    "thaw": {
        **_PAPER_SGD,
        "blocks": "all",
        "head_first": False,
        "rate": 5e-4,
        "backbone_rate": 5e-4,
        "epochs": 60,
    },
    "id3m": {**_PAPER_SGD, "own_backbones": True, "rate": 1e-4, "epochs": 50, "dropout": 0.0},
}

_BEST: Overrides = {"backbone": "dinov2-base", "validation": {"folds": 4}}

_FROM_SCRATCH: Overrides = {
    "thaw": {
        "blocks": "all",
        "head_first": False,
        "rate": 4e-3,
        "backbone_rate": 4e-3,
        "epochs": 8,
        "zoom": 0.9,
    },
}


def recipe_defaults(recipe: str, method: str | None, dataset: str | None) -> list[Overrides]:
    """`method` is None unless the user chose one."""
    quick_start = [{"backbone": "tiny"}] if dataset == "shapes" else []
    if recipe == "paper" and method == "tdcss":
        return [tdcss_settings.paper_defaults(dataset), *quick_start]
    if recipe == "paper":
        sun = [{"thaw": {"rate": 1e-3, "backbone_rate": 1e-3}}] if dataset == "sun" else []
        return [_SETNET_PAPER, *sun, *quick_start]
    return [_BEST, *quick_start] if recipe == "best" else quick_start


def backbone_defaults(backbone: str) -> list[Overrides]:
    return [_FROM_SCRATCH] if backbone == "tiny" else []
