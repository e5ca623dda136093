"""From options, `--set` pairs and config files to checked settings, and back to a config file."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from zslkeras.config.backbones import READY_FEATURES, find_backbones
from zslkeras.config.methods import METHODS
from zslkeras.config.recipes import BACKBONE_DEFAULTS, DataKind, Overrides, recipe_defaults, words_defaults
from zslkeras.config.settings import DataSource, InMemory, Settings
from zslkeras.support.errors import InputError, suggestion, unknown_choice

_DATA_NAMES = ("dataset", "images", "features", "names")
_NAME_LISTS = ("unseen", "names")
_DATA_PATHS = ("data_dir", "images", "features", "classes", "unlabelled")


def resolve(
    options: Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    config: str | Path | None = None,
    kind: DataKind | None = None,
) -> tuple[DataSource, Settings]:
    """Later wins: defaults, the recipe, the `config` file, `options`, then `overrides`, whose keys are dotted.

    `options` are named as on the command line, DATA options included; None means not given.
    `kind` tells of a task that was built in Python, which the options do not name.
    """
    given = {name: value for name, value in options.items() if value is not None}
    data = {name: given.pop(name) for name in DataSource.model_fields if name in given}
    data |= _in_memory(data, given.pop("labels", None))
    data |= {name: str(data[name]) for name in _NAME_LISTS if isinstance(data.get(name), Path)}
    from_file = read_config(Path(config)) if config else {}
    from_file.pop("tune", None)
    if any(name in data for name in _DATA_NAMES):
        from_file.pop("data", None)
    asked = merged([from_file, {**given, "data": data}, nested(overrides or {})])
    source = _checked(DataSource, asked.pop("data"), "data.")

    dataset = (source.dataset or "").lower()
    recipe = recipe_defaults(asked.get("recipe", "fast"), asked.get("method"), dataset)
    kind = kind or ("dataset" if dataset else "features" if source.features else "images")
    # A benchmark has classes enough to choose on, and its figures should be those of the method alone.
    if kind == "dataset" and dataset != "shapes" and not dataset.startswith("tfds:"):
        recipe.append({"validation": {"cautious": False}})
    recipe.append(words_defaults(asked, kind))
    asked["words"] = recipe[-1]["words"]
    backbone = merged([*recipe, asked]).get("backbone", "")
    settings = _checked(Settings, merged([BACKBONE_DEFAULTS.get(str(backbone), {}), *recipe, asked]))
    check_combination(settings)
    return source, settings


def _in_memory(data: Mapping[str, Any], labels: Any) -> dict[str, InMemory]:
    held = {
        name: InMemory(data[name], labels)
        for name in ("images", "features", "classes", "unlabelled")
        if name in data and not isinstance(data[name], str | os.PathLike)
    }
    if labels is not None and not held.keys() & {"images", "features"}:
        raise InputError("`labels` go with pictures or vectors in memory. A folder or a file has its own.")
    return held


def changed(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """A copy with some dotted settings replaced."""
    result = _checked(Settings, merged([settings.model_dump(), nested(overrides)]))
    check_combination(result)
    return result


def check_combination(settings: Settings) -> None:
    if settings.method not in METHODS:
        raise unknown_choice("method", settings.method, METHODS)
    backbones = find_backbones(settings.backbone)
    if settings.words is True and not backbones[0].has_words:
        raise InputError(
            f"--words needs a backbone with a text side, such as siglip2-base, not {settings.backbone}."
        )
    if settings.finetune and (settings.words is True or len(backbones) > 1):
        raise InputError(
            "--finetune trains one backbone, and would part it from its text side. Drop --words or the +."
        )
    if settings.features.close_up is True and len(backbones) > 1:
        raise InputError("features.close_up needs a single DINOv2 backbone. Drop it, or the +.")
    if settings.about and settings.words is False:
        raise InputError(
            "--about tells the text side what the pictures show, and this fit reads no words. Drop it."
        )
    if settings.finetune and settings.backbone == READY_FEATURES:
        raise InputError("--finetune needs images, and --backbone xlsa17 reads ready features. Drop one.")
    if settings.shots == 1 and settings.gate == "hard":
        raise InputError(
            "The hard gate sets its threshold on held-out seen images, and --shots 1 leaves none. "
            "Use --gate soft, or --shots 2."
        )


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read KEY=VALUE pairs. A value is TOML if it parses as such, and text otherwise."""
    parsed = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, such as setnet.maps=4. Received: {assignment!r}.")
        try:
            parsed[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            parsed[key] = text
    return parsed


def read_config(path: Path) -> Overrides:
    """Read a config file. Its relative data paths start from its own folder."""
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    data = config.get("data", {})
    if not isinstance(data, dict):
        raise InputError(f'{path}: `data` must be a table, as in [data] followed by dataset = "cub".')
    for name, value in data.items():
        if isinstance(value, str) and (
            name in _DATA_PATHS or (name in _NAME_LISTS and _is_file(path.parent, value))
        ):
            data[name] = str(path.parent / Path(value).expanduser())
    return config


def config_text(source: object, settings: Settings) -> str:
    """A config file that repeats the run from any folder. It cannot name data that was given in Python."""
    if not isinstance(source, DataSource) or any(isinstance(value, InMemory) for _, value in source):
        source = DataSource()
    data = source.model_dump(exclude_none=True, exclude={"download"})
    for name, value in data.items():
        if isinstance(value, Path) or (
            name in _NAME_LISTS and isinstance(value, str) and _is_file(Path(), value)
        ):
            data[name] = str(Path(value).expanduser().absolute())
    return tomli_w.dumps({**settings.model_dump(), "data": data})


def _is_file(folder: Path, name: str) -> bool:
    try:
        return (folder / Path(name).expanduser()).is_file()
    except OSError:  # A long list of class names is too long for a file name.
        return False


def nested(dotted: Mapping[str, Any]) -> Overrides:
    layers = []
    for key, value in dotted.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        layers.append(value)
    return merged(layers)


def merged(layers: Iterable[Mapping[str, Any]]) -> Overrides:
    result: Overrides = {}
    for layer in layers:
        for key, value in layer.items():
            earlier = result.get(key)
            both_tables = isinstance(value, Mapping) and isinstance(earlier, Mapping)
            result[key] = merged([result[key], value]) if both_tables else value
    return result


def setting_fields(model: type[BaseModel] = Settings, prefix: str = "") -> dict[str, FieldInfo]:
    """Every setting by its dotted name."""
    fields: dict[str, FieldInfo] = {}
    for name, field in model.model_fields.items():
        is_section = isinstance(field.default, BaseModel)
        fields |= setting_fields(type(field.default), f"{name}.") if is_section else {prefix + name: field}
    return fields


def _checked[Model: BaseModel](model: type[Model], values: Any, prefix: str = "") -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
    known = setting_fields(model, prefix)
    first, key = problems[0], prefix + ".".join(map(str, problems[0]["loc"]))
    if first["type"] == "extra_forbidden":
        if isinstance(first["input"], Mapping) and first["input"]:
            key += f".{next(iter(first['input']))}"
        in_a_section = [name for name in known if name.endswith(f".{key}")]
        hint = suggestion(in_a_section[0] if in_a_section else key, known)
        raise InputError(f"Unknown setting {key!r}.{hint} `zslkeras list settings` shows them all.")
    # A union reports one problem for each of its members, under a longer key.
    name = next((name for name in known if f"{key}.".startswith(f"{name}.")), key)
    own = [p["msg"] for p in problems if (prefix + ".".join(map(str, p["loc"]))).startswith(name)]
    expected = " or ".join(message.removeprefix("Input should be ") for message in own)
    raise InputError(f"{name.removeprefix('data.')} should be {expected}. Received: {first['input']!r}.")
