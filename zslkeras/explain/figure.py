"""An explanation as one matplotlib figure. Positions are in inches from the top left corner."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from zslkeras.evaluation.prediction import Prediction, percent
from zslkeras.explain.figure_files import marking
from zslkeras.explain.heatmaps import Heatmaps
from zslkeras.explain.photos import Photo, scaled, with_heat
from zslkeras.explain.reasons import Bar
from zslkeras.support.files import written_whole

_INK, _FAINT, _TRACK = "#1c2330", "#5d6778", "#e8ebf0"
_SEEN, _UNSEEN, _FOR, _AGAINST, _OTHER = "#2f6fd0", "#d9680f", "#1a8a6a", "#c03a5b", "#98a1b0"
# DejaVu comes with matplotlib. The others, where installed, hold the scripts that it lacks.
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Microsoft YaHei", "Hiragino Sans", "Arial Unicode MS")

_WIDTH, _MARGIN, _GAP, _ROW, _TOP = 12.0, 0.35, 0.08, 0.27, 1.25
_LEFT_WIDTH, _RIGHT, _BARS = 5.2, 5.95, 9.45
_END = _WIDTH - _MARGIN
_MAPS_IN_A_ROW = 4


@contextlib.contextmanager
def drawing(path: Path, title: str, subtitle: str) -> Iterator[Axes]:
    """Yield a page to draw the sections on. It is saved as long as the longest of them."""
    installed = set(fontManager.get_font_names())
    style = {
        "font.family": [font for font in _FONTS if font in installed],
        "text.parse_math": False,
        "svg.fonttype": "none",
    }
    with matplotlib.style.context(["default", style]), written_whole(path) as partial:
        figure = Figure()
        page = figure.add_axes((0, 0, 1, 1))
        _text(page, _MARGIN, 0.45, title, _END - _MARGIN, size=19, weight="bold")
        _text(page, _MARGIN, 0.82, subtitle, size=11.5, color=_FAINT)
        yield page
        bottom = max(text.get_position()[1] for text in page.texts) + _ROW + 0.15
        page.set(xlim=(0, _WIDTH), ylim=(bottom, 0))
        page.set_axis_off()
        figure.set_size_inches(_WIDTH, bottom)
        figure.savefig(partial, dpi=120, **marking(path))


def _text(
    page: Axes,
    x: float,
    y: float,
    text: str,
    room: float = _WIDTH,
    size: float = 10,
    weight: str = "normal",
    **style: Any,
) -> None:
    """Text that is wider than its `room` loses its middle, as long names tend to differ at their ends."""
    font = FontProperties(size=size, weight=weight)
    shown, kept = text, len(text)
    while (width := text_to_path.get_text_width_height_descent(shown, font, False)[0] / 72) > room:
        kept = min(kept - 1, int(kept * room / width))
        shown = f"{text[: kept // 2]}…{text[len(text) - (kept + 1) // 2 :]}"
    page.text(x, y, shown, font=font, va="center_baseline", **{"color": _INK, **style})


def _heading(page: Axes, x: float, y: float, text: str) -> None:
    _text(page, x, y, text, _END - x, size=11, weight="bold")


def _bar(page: Axes, x: float, y: float, length: float, colour: str) -> None:
    page.add_patch(Rectangle((x, y - 0.08), length, 0.16, color=colour, linewidth=0))


def _gallery(page: Axes, top: float, photos: Sequence[Photo], captions: Sequence[str], columns: int) -> float:
    side = (_LEFT_WIDTH - (columns - 1) * _GAP) / columns
    width, height = (side * length / max(photos[0].size) for length in photos[0].size)
    for index, (photo, caption) in enumerate(zip(photos, captions, strict=True)):
        x, y = _MARGIN + index % columns * (side + _GAP), top + index // columns * (height + _ROW)
        page.imshow(np.asarray(photo), extent=(x, x + width, y + height, y), aspect="auto")
        _text(page, x, y + height + 0.12, caption, size=8.5, color=_FAINT)
    return top + math.ceil(len(photos) / columns) * (height + _ROW)


def pictures(page: Axes, photo: Photo, heatmaps: Heatmaps) -> None:
    _heading(page, _MARGIN, _TOP, "Where it looked")
    y = _gallery(
        page, _TOP + 0.2, [photo, with_heat(photo, heatmaps.overall)], ["The picture", heatmaps.caption], 2
    )
    if not heatmaps.ranked:
        return
    order, small = heatmaps.ranked, scaled(photo, 200)
    captions = [f"Map {i + 1}: {heatmaps.shares[i]:.0%}" for i in order]
    _gallery(page, y + _GAP, [with_heat(small, heatmaps.maps[i]) for i in order], captions, _MAPS_IN_A_ROW)


def classes(page: Axes, prediction: Prediction, sides: Sequence[bool]) -> float:
    """Returns where the next section may start."""
    full = _END - _BARS - 0.55

    def row(y: float, label: str, probability: float, colour: str) -> None:
        _text(page, _RIGHT, y, label, _BARS - _RIGHT - 0.65)
        _bar(page, _BARS, y, full, _TRACK)
        _bar(page, _BARS, y, full * probability, colour)
        _text(page, _END, y, percent(probability), ha="right")

    _heading(page, _RIGHT, _TOP, "Likeliest classes")
    y = _TOP + 0.05
    for name, probability, seen in zip(prediction.classes, prediction.probabilities, sides, strict=True):
        y += _ROW
        side, colour = ("seen", _SEEN) if seen else ("unseen", _UNSEEN)
        row(y, name, probability, colour)
        _text(page, _BARS - 0.08, y, side, size=8.5, ha="right", color=colour)
    y += _ROW + 0.12
    page.plot([_RIGHT, _END], [y - 0.2] * 2, color=_TRACK, linewidth=1)
    row(y, "Chance that the class is unseen", prediction.p_unseen or 0.0, _UNSEEN)
    return y + 0.6


def reasons(page: Axes, y: float, heading: str, odds: str, bars: Sequence[Bar]) -> None:
    _heading(page, _RIGHT, y, heading)
    y += _ROW
    _text(page, _RIGHT, y, odds, size=9, color=_FAINT)
    low, high = (extreme([0, *(bar.weight for bar in bars)]) for extreme in (min, max))
    start = _BARS + 0.3
    unit = (_END - start - 0.55) / (high - low or 1)
    zero, top = start - low * unit, y + _ROW / 2
    for bar in bars:
        y += _ROW
        _text(page, _RIGHT, y, bar.label, start - _RIGHT - 0.1, color=_INK if bar.is_attribute else _FAINT)
        colour = _FOR if bar.weight > 0 else _AGAINST
        _bar(page, zero, y, bar.weight * unit, colour if bar.is_attribute else _OTHER)
        _text(page, _END, y, f"{bar.weight:+.2f}".replace("-", "−"), ha="right")
    page.plot([zero, zero], [top, y + _ROW / 2], color=_FAINT, linewidth=0.7)
