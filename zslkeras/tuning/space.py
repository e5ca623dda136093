"""Which settings a search varies, and among which values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from zslkeras.config.precedence import changed, setting_fields
from zslkeras.config.settings import Settings
from zslkeras.support.errors import InputError

Space = dict[str, list[Any]]
"""The values of each dotted setting; the first is the one that the search starts from."""

_GATE: Space = {
    "gate": ["soft", "stacking", "hard"],
    "id3m.folds": [3, 5, 8],
    "id3m.fnr": [0.05, 0.07, 0.09, 0.11, 0.13, 0.15, 0.17, 0.19],
}
_ATTENTION: Space = {
    "setnet.maps": [1, 2, 4, 6, 8, 10],
    "setnet.diversity_weight": [0.0, 0.01, 0.1, 0.2, 0.4, 0.8],
}
_SETNET: Space = {
    **_ATTENTION,
    "setnet.rate": [2e-3, 5e-3, 1e-2],
    "setnet.dropout": [0.1, 0.3, 0.5],
    "setnet.scale": [6.0, 8.0, 12.0],
    "setnet.decay": [0.3, 1.0, 3.0, 10.0],
}
_PROTOTYPES: Space = {
    "prototypes.shrinkage": [0.2, 0.5, 0.8],
    "prototypes.kernel_width": [1.0, 3.0, 6.0],
    "prototypes.evenness": [0.0, 0.25, 0.5],
    "prototypes.freedom": [0.0, 6.0, 20.0],
}
_TDCSS: Space = {"tdcss.rate": [1e-3, 2e-3, 4e-3, 8e-3], "tdcss.dropout": [0.1, 0.3, 0.5]}
_FUSION: Space = {
    "fusion.names": [2.0, 5.0, 10.0, 20.0, 40.0],
    "fusion.phrases": [0.0, 0.25, 0.5],
    "fusion.transfer": [0.25, 0.5, 1.0],
}
_BY_METHOD = {
    "ensemble": _SETNET | _PROTOTYPES,
    "setnet": _SETNET,
    "prototypes": _PROTOTYPES,
    "tdcss": _TDCSS,
}

# Trials share their features and their folds, or they could not be compared.
_SHARED = (
    "backbone",
    "words",
    "about",
    "fusion.partner",
    "finetune",
    "recipe",
    "shots",
    "seed",
    "features.",
    "validation.",
    "thaw.blocks",
    "thaw.views",
    "thaw.mirror",
)
_RANGE_POINTS = 7


def search_space(settings: Settings, asked: Mapping[str, Any], has_map: bool = True) -> Space:
    """The method's own space, changed by `asked`: for a setting, a list, a range, or [] to leave it alone."""
    space = _GATE | _BY_METHOD.get(settings.method, {}) | (_FUSION if settings.words is True else {})
    if settings.shots == 1:
        space = {key: values for key, values in space.items() if key not in _GATE}
    if not has_map:
        space = {key: values for key, values in space.items() if key not in _ATTENTION}
    if not settings.setnet.cosine:
        space.pop("setnet.scale", None)
    if (settings.finetune or settings.backbone == "tiny") and not settings.thaw.head_first:
        # SetNet then trains only with the backbone, on that schedule.
        space = {key: values for key, values in space.items() if key not in ("setnet.rate", "setnet.decay")}
        space["thaw.rate"] = [settings.thaw.rate / 2, settings.thaw.rate * 2]
    for key, values in _flat(asked).items():
        if key.startswith(_SHARED):
            raise InputError(f"[tune] cannot vary {key}: all trials share it. Run a search for each value.")
        space[key] = _values(key, values)
        for value in space[key]:
            changed(settings, {key: value})
    starts = {key: settings.value(key) for key in space}
    space = {
        key: [starts[key], *(v for v in dict.fromkeys(values) if v != starts[key])]
        for key, values in space.items()
    }
    space = {key: values for key, values in space.items() if len(values) > 1}
    if not space:
        raise InputError("[tune] leaves nothing to search. Give at least one setting two values.")
    return space


def _flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_section = isinstance(value, Mapping) and not {"min", "max"} & set(value)
        flat |= _flat(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def _values(key: str, given: Any) -> list[Any]:
    if isinstance(given, list | tuple):
        return list(given)
    try:
        low, high, spacing = given["min"], given["max"], np.geomspace if given.get("log") else np.linspace
        points = spacing(low, high, _RANGE_POINTS)
    except (TypeError, KeyError, ValueError) as error:
        raise InputError(
            f"[tune] {key} must be a list, or a range such as {{min = 1e-4, max = 1e-2, log = true}}. "
            f"Received: {given!r}."
        ) from error
    is_whole = key in setting_fields() and isinstance(setting_fields()[key].default, int)
    return [round(point) if is_whole else float(f"{point:.3g}") for point in points]


def without_idle(values: dict[str, Any], space: Space, settings: Settings) -> dict[str, Any]:
    """Put back the settings that the trial's gate ignores, so that no two trials differ in those alone."""
    gate = values.get("gate", settings.gate)
    idle = {"hard": (), "soft": ("id3m.fnr",)}.get(gate, ("id3m.",))
    return {key: space[key][0] if key.startswith(idle) else value for key, value in values.items()}
