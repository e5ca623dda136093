"""What `predict` says of one image."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Prediction:
    image: str | None
    """The file's path, if it had one."""
    classes: list[str] = field(default_factory=list)
    """Best first."""
    probabilities: list[float] = field(default_factory=list)
    p_unseen: float | None = None
    """The probability on all unseen classes together."""
    unknown: bool | None = None
    """Whether the picture is like no class in the table."""
    error: str | None = None
    """Why the image could not be read, in which case there are no classes."""

    @property
    def answer(self) -> str:
        """The best class, unless the picture is unknown or could not be read."""
        return "(unknown)" if self.unknown else next(iter(self.classes), "")

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "error" or value}


class Predictions(list[Prediction]):
    def to_frame(self) -> Any:
        """A pandas data frame with the columns of `predict --csv`. It needs pandas."""
        import pandas

        top = max((len(prediction.classes) for prediction in self), default=0)
        return pandas.DataFrame(
            [table_row(prediction, top) for prediction in self], columns=table_header(top)
        )


def table_header(top: int) -> list[str]:
    ranks = [f"{name}_{rank}" for rank in range(1, top + 1) for name in ("class", "probability")]
    return ["image", "answer", *ranks, "p_unseen", "unknown", "error"]


def is_table_header(titles: Sequence[str]) -> bool:
    """With any --top. A column that someone added makes the file theirs."""
    own = table_header(sum(title.startswith("class_") for title in titles))
    return titles[0] == "image" and titles[-1] == "error" and set(titles) <= set(own)


def table_row(prediction: Prediction, top: int) -> list[object]:
    pairs = zip(prediction.classes, prediction.probabilities, strict=True)
    ranks = [cell for name, probability in pairs for cell in (name, round(probability, 6))]
    p_unseen, blanks = prediction.p_unseen and round(prediction.p_unseen, 6), [None] * (2 * top - len(ranks))
    return [
        prediction.image,
        prediction.answer,
        *ranks,
        *blanks,
        p_unseen,
        prediction.unknown,
        prediction.error,
    ]


def ranked(
    outputs: Mapping[str, Any], names: Sequence[str], candidates: np.ndarray, top: int
) -> Iterator[Prediction]:
    """For each row of a network's `outputs`, the `top` classes among the `candidates`."""
    logits = np.asarray(outputs["logits"])[:, candidates]
    # Not SciPy's softmax, whose import would add a fifth to the time of naming one picture.
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    p_unseen, unknown = (np.asarray(outputs[name]).tolist() for name in ("p_unseen", "unknown"))
    for row, best in enumerate(np.argsort(-logits, axis=1, kind="stable")[:, :top]):
        classes = [names[index] for index in candidates[best]]
        yield Prediction(None, classes, probabilities[row, best].tolist(), p_unseen[row], unknown[row])


def percent(probability: float) -> str:
    """No probability is rounded to a certainty."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"
