"""The pile as the page shows it: in groups, a page at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zslkeras.explorer.answers import Answers
from zslkeras.explorer.pile import Photo
from zslkeras.explorer.work import NONE, Facts

_GROUPS_A_PAGE, _TILES_A_GROUP, _TILES_A_PAGE = 10, 12, 96
_WORTH_A_LOOK = 24
_MOST_LISTED = 500


class Tile(NamedTuple):
    photo: Photo
    label: str
    probability: float | None
    """None once it is checked, or if it is like no class."""
    is_checked: bool
    likeliest: tuple[str, ...]


@dataclass(frozen=True)
class Group:
    label: str | None
    """None for photos of any class."""
    tiles: Sequence[Tile]
    total: int


@dataclass(frozen=True)
class Board:
    groups: list[Group]
    sizes: dict[str, int]
    """Of the groups to choose from, by name."""
    to_check: int
    checked: int
    unread: list[Photo]
    page: int
    pages: int


def board(
    photos: Mapping[str, Photo], answers: Answers, facts: Facts, show: str, only: str | None, page: int
) -> Board:
    """`show` is "checked", "worth" for the few most worth a look, or else all that are still to check."""
    # Groups take their places from the model's answers alone, so that checking a photo moves none.
    grouped: dict[str, list[Tile]] = {}
    waiting, checked = [], 0
    for key, answer in answers.of.items():
        if photo := photos.get(key):
            guess, probability = answer.among(facts.classes)
            label = facts.labels.get(answer.mark)
            tile = Tile(photo, label or guess, None if label else probability, bool(label), answer.classes)
            grouped.setdefault(guess, [])
            if tile.is_checked == (show == "checked"):
                grouped.setdefault(tile.label, []).append(tile)
            if label:
                checked += 1
            else:
                waiting.append(tile)
    labels = sorted((label for label in grouped if grouped[label]), key=lambda label: label == NONE)
    listed = sorted(labels[:_MOST_LISTED], key=lambda label: (label == NONE, facts.name_of(label).casefold()))

    if show == "worth":
        first = waiting[:_WORTH_A_LOOK]
        groups, page, pages = [Group(None, first, len(first))] * bool(first), 1, 1
    elif only in labels:
        tiles, page, pages = paged(grouped[only], page, _TILES_A_PAGE)
        groups = [Group(only, tiles, len(grouped[only]))]
    else:
        shown, page, pages = paged([] if only else labels, page, _GROUPS_A_PAGE)
        groups = [Group(label, grouped[label][:_TILES_A_GROUP], len(grouped[label])) for label in shown]
    unread = [
        photo for key, photo in photos.items() if key not in answers.of and key not in answers.unreadable
    ]
    sizes = {label: len(grouped[label]) for label in listed}
    return Board(groups, sizes, len(waiting), checked, unread, page, pages)


def paged[Item](items: Sequence[Item], page: int, size: int) -> tuple[Sequence[Item], int, int]:
    """The items of the nearest page that has any, its number, and how many pages there are."""
    pages = max((len(items) + size - 1) // size, 1)
    page = min(max(page, 1), pages)
    return items[(page - 1) * size : page * size], page, pages
