"""Dividing one class's lead over another among the attributes in which they differ."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from zslkeras.data.task import ClassTable
from zslkeras.explain.attributes import attributes_of, phrase
from zslkeras.extraction.feature_rows import Batch
from zslkeras.network import Network

_PATH_POINTS = 32
_MOST_FOR, _MOST_AGAINST = 6, 2
_NEGLIGIBLE = 0.005


@dataclass(frozen=True)
class Reason:
    attribute: str
    winner: str
    """The winner's value in words; empty for a description or an embedding."""
    runner_up: str
    weight: float
    """The log odds that it adds to the winner's lead. Below 0 it speaks for the runner-up."""


@dataclass(frozen=True)
class Bar:
    label: str
    weight: float
    is_attribute: bool = True


@dataclass(frozen=True)
class Lead:
    """The log odds of the winner against the runner-up, and the parts that add up to it."""

    log_odds: float
    attributes: list[Reason]
    """Those in which the two differ, the strongest for the winner first."""
    name: float
    """From what the text side makes of the two classes' names and rows; 0 without words."""
    photos: float
    """From what photos of either class taught the model, beyond the descriptions."""
    gate: float
    """From the gate, if one class is seen and the other unseen."""

    def bars(self) -> list[Bar]:
        """The few parts worth drawing. The other attributes share a bar, so that the sum holds."""
        helping = [reason for reason in self.attributes if reason.weight >= 0]
        hindering = self.attributes[len(helping) :]
        shown = helping[:_MOST_FOR] + hindering[-_MOST_AGAINST:]
        others = helping[_MOST_FOR:] + hindering[:-_MOST_AGAINST]
        if len(others) == 1:
            shown, others = self.attributes, []
        rest = {
            f"{len(others):,} other attributes": sum(reason.weight for reason in others),
            "what training photos add": self.photos,
            "the seen/unseen gate": self.gate,
        }
        return [
            *([Bar("the classes' names", self.name)] if self.name else []),
            *(Bar(phrase(r.attribute, r.winner, r.runner_up), r.weight) for r in shown),
            *(Bar(label, weight, False) for label, weight in rest.items() if abs(weight) > _NEGLIGIBLE),
        ]


def divide_lead(network: Network, classes: ClassTable, outputs: Batch, winner: int, runner_up: int) -> Lead:
    """Integrate the gradient of the score along the line from the runner-up's vector to the winner's.

    This serves any method, and gives nothing to an attribute that the two share. `outputs` are one image's.
    """
    ahead, behind = classes.vectors[[winner, runner_up]]
    nodes, node_weights = np.polynomial.legendre.leggauss(_PATH_POINTS)
    steps = np.array([*(nodes + 1) / 2, 0, 1])
    ends = [
        classes.vectors[[winner, runner_up]],
        *([] if classes.words is None else [classes.words[[winner, runner_up]]]),
    ]
    paths = [tf.constant(last + np.multiply.outer(steps, first - last), "float32") for first, last in ends]
    with tf.GradientTape() as tape:
        tape.watch(paths)
        embeddings = network.scorer.embed_described(paths[0], paths[1] if paths[1:] else None)
        scores = tf.linalg.matvec(embeddings, outputs["embedding"])
    slopes = tape.gradient(scores, paths, unconnected_gradients="zero")
    by_value = [
        (first - last) * np.tensordot(node_weights / 2, slope[:_PATH_POINTS], 1)
        for (first, last), slope in zip(ends, slopes, strict=True)
    ]

    among_seen, among_unseen, between = network.gate.temperatures
    temperature = (among_unseen, between, among_seen)[network.seen[[winner, runner_up]].sum()]
    weights = np.append(by_value[0], np.sum(by_value[1:])) / temperature
    described = float(scores[-1] - scores[-2]) / temperature
    # The score has kinks, which leave the integral about 1% out. Sharing that out makes the parts add up.
    weights += (described - weights.sum()) * np.abs(weights) / (np.abs(weights).sum() + 1e-12)
    reasons = [
        Reason(
            attribute.column.name, *attribute.contrast(ahead, behind), float(weights[attribute.values].sum())
        )
        for attribute in attributes_of(classes)
        if (ahead[attribute.values] != behind[attribute.values]).any()
    ]
    scored = float(outputs["scores"][winner] - outputs["scores"][runner_up]) / temperature
    log_odds = float(outputs["logits"][winner] - outputs["logits"][runner_up])
    reasons.sort(key=lambda reason: -reason.weight)
    return Lead(log_odds, reasons, name=float(weights[-1]), photos=scored - described, gate=log_odds - scored)
