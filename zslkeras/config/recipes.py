"""The defaults that a recipe, a method or a backbone puts in place of those in `settings`."""

from typing import Any, Literal

from zslkeras.config.backbones import has_words

Overrides = dict[str, Any]
DataKind = Literal["dataset", "images", "features"]
"""A named dataset, or the user's own images or ready features."""

_PAPER_FEATURES: Overrides = {"crop": 0.875, "close_up": False, "depth": 0, "root": False}
_PAPER_SGD: Overrides = {
    "optimizer": "sgd",
    "one_cycle": False,
    "decay": 1e-4,
    "batch_size": 16,
    "most_steps": 0,
}
_SETNET_SCHEDULE: Overrides = {**_PAPER_SGD, "rate": 5e-4, "epochs": 60}

_SETNET_PAPER: Overrides = {
    "method": "setnet",
    "gate": "hard",
    "backbone": "resnet101",
    "finetune": True,
    "features": _PAPER_FEATURES,
    "setnet": {
        **_SETNET_SCHEDULE,
        "cosine": False,
        "hidden": 1024,
        "dropout": 0.0,
        "hub": 0.0,
        "twin": True,
    },
    "thaw": {**_SETNET_SCHEDULE, "blocks": "all", "head_first": False, "backbone_rate": 5e-4},
    "id3m": {**_PAPER_SGD, "own_backbones": True, "rate": 1e-4, "epochs": 50, "dropout": 0.0, "fnr": 0.19},
}
_SETNET_PAPER_ON: Overrides = {
    "sun": {"setnet": {"rate": 1e-3}, "thaw": {"rate": 1e-3, "backbone_rate": 1e-3}},
    # Its backbone starts from scratch, and the paper's rate is for a pretrained one.
    "shapes": {"id3m": {"rate": 1e-2}},
}

_TDCSS_PAPER: Overrides = {
    "backbone": "resnet101",
    "gate": "none",
    "features": _PAPER_FEATURES,
    "tdcss": {
        "rate": 2e-4,
        "one_cycle": False,
        "decay": 0.7,
        "batch_size": 64,
        "epochs": 1500,
        "patience": 100,
        "averaged_epochs": 20,
        "least_steps": 0,
        "batches": 30,
        "rounds": 3,
        "targets": 1,
        "components": 0,
        "extractor_widths": (1800, 1800),
        "factor_widths": (1024, 1024),
        "classifier_hidden": (512, 512),
        "reconstructor_hidden": (1800, 1800),
        "converter_hidden": (1024, 1024),
        "converter_gain": 20.0,
        "judge_hidden": (512,),
        "dropout": 0.0,
        "cosine": False,
        "own_adversary": False,
        "evenness": 0.0,
        "confusion_weight": 1.0,
        "information_weight": 0.1,
        "centre_weight": 0.1,
        "edge_weight": 0.1,
        "edge_reach": 0.1,
        "stage_two_rate": 0.1,
    },
}
_TDCSS_PAPER_ON: Overrides = {"cub": {"tdcss": {"targets": 2}}, "flo": {"tdcss": {"batch_size": 32}}}

_BEST: Overrides = {"backbone": "dinov2-base", "validation": {"folds": 4}}

# Over several subjects, choosing the last three on a few validation classes adds only noise.
_WORDS: Overrides = {
    "method": "prototypes",
    "gate": "stacking",
    "prototypes": {"shrinkage": 0.25, "ridge": 0.03, "hub": 0.15, "prior": 0.0},
}

_FROM_SCRATCH = {
    "blocks": "all",
    "head_first": False,
    "rate": 4e-3,
    "backbone_rate": 4e-3,
    "epochs": 8,
    "zoom": 0.9,
}
BACKBONE_DEFAULTS: Overrides = {"tiny": {"thaw": _FROM_SCRATCH}}


def recipe_defaults(recipe: str, method: str | None, dataset: str) -> list[Overrides]:
    """`method` is None unless the user chose one."""
    quick_start = [{"backbone": "tiny"}] if dataset == "shapes" else []
    if recipe == "paper" and method == "tdcss":
        return [_TDCSS_PAPER, _TDCSS_PAPER_ON.get(dataset, {}), *quick_start]
    if recipe == "paper":
        return [_SETNET_PAPER, _SETNET_PAPER_ON.get(dataset, {}), *quick_start]
    return [_BEST, *quick_start] if recipe == "best" else quick_start


def _needs_no_words(asked: Overrides) -> bool:
    """Whether the user has asked for what only the backbones without a text side can do."""
    rules_out_words = bool(asked.get("finetune")) or asked.get("recipe") == "paper"
    if isinstance(backbone := asked.get("backbone"), str):
        return not has_words(backbone) or rules_out_words
    features = asked["features"] if isinstance(asked.get("features"), dict) else {}
    usual = {"close_up": ("auto", False), "depth": ("auto", 0), "size": ("auto", 224)}
    is_usual = all(features.get(key, "auto") in values for key, values in usual.items())
    return rules_out_words or not is_usual


def words_defaults(asked: Overrides, kind: DataKind) -> Overrides:
    """What follows from the kind of data and from `words`. `asked` holds the user's own settings."""
    backbone, words = asked.get("backbone"), asked.get("words", "auto")
    if words == "auto":
        words = kind == "images" and not _needs_no_words(asked)
    defaults: Overrides = {"words": words, "unseen_share": 0.5 if kind == "dataset" else "even"}
    if words is not True:
        return defaults
    if asked.get("recipe") == "best":
        return defaults | _WORDS | {"backbone": "siglip2-base+dinov2-base"}
    return (
        defaults
        | _WORDS
        | {"backbone": "siglip2-base", "fusion": {"partner": "" if backbone else "dinov2-small"}}
    )
