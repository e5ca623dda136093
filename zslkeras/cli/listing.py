"""list and cache."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from typer import Argument

from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_json, print_table


def list_choices(
    what: Annotated[Literal["datasets", "backbones", "methods", "settings"], Argument()],
    json: shared.Json = False,
) -> None:
    """Show what can be chosen."""
    rows = _choices(what)
    if json:
        print_json(rows)
    else:
        print_table([title.capitalize() for title in rows[0]], (map(_text, row.values()) for row in rows))


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _choices(what: str) -> list[dict[str, Any]]:
    if what == "datasets":
        from zslkeras.data.loading import DATASETS

        return [{"name": name, "description": text} for name, text in DATASETS.items()]
    if what == "backbones":
        from zslkeras.config.backbones import BACKBONES

        return [
            {"name": b.name, "description": b.description, "weights": b.preset or "", "licence": b.licence}
            for b in BACKBONES.values()
        ]
    if what == "methods":
        from zslkeras.config.methods import METHODS

        return [{"name": name, "description": method.description} for name, method in METHODS.items()]
    from zslkeras.config.precedence import setting_fields

    fields = setting_fields()
    return [{"name": name, "default": f.default, "description": f.description} for name, f in fields.items()]


def cache(action: Annotated[Literal["show", "clear"], Argument()], json: shared.Json = False) -> None:
    """Show or delete cached features and converted models."""
    from rich.filesize import decimal

    from zslkeras.extraction.cache import cache_entries, clear_cache
    from zslkeras.support.files import cache_folder

    folder, entries = cache_folder(), cache_entries()
    size = clear_cache() if action == "clear" else sum(entry.bytes for entry in entries)
    if json:
        print_json({"folder": str(folder), "bytes": size, "entries": [asdict(entry) for entry in entries]})
    elif action == "clear":
        print(f"Freed {decimal(size)} in {folder}.")
    else:
        print(f"{decimal(size)} in {folder}")
        if entries:
            rows = (
                (e.description, "" if e.images is None else f"{e.images:,}", decimal(e.bytes))
                for e in entries
            )
            print_table(("Contents", "Rows", "Size"), rows)
