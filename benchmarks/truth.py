"""Whether a model tells the truth: its estimate, its probabilities, its bias and `unknown`.

`benchmarks.subjects` gathers these for each of its fits. The arithmetic is apart from the package's own.
"""

from dataclasses import replace

import numpy as np

from benchmarks.yardsticks import best_possible_h

_SURE, _BINS = 0.9, 15


def outputs_of(model, task, rows):
    return model.features_of(task, rows).only(model.network.reads).gathered(model.network.classify)


def facts_of(model, task, outputs, h, strangers):
    """`strangers` maps a kind of picture that the model has no class for to some of them."""
    from zslkeras.evaluation.evidence import Evidence

    labels, seen, logits = task.labels[task.test], task.seen, outputs["logits"]
    hits, among_seen = (
        logits.argmax(axis=1) == labels,
        np.where(seen, logits, -np.inf).argmax(axis=1) == labels,
    )
    tested = [labels == label for label in np.flatnonzero(seen) if label in labels]
    low, high = model.report["validation"]["intervals"]["h"] or (np.nan, np.nan)
    flagged = {
        f"unknown_{kind}": outputs_of(model, replace(task, images=images), np.arange(len(images)))["unknown"]
        for kind, images in strangers.items()
    }
    flagged |= {
        "unknown_listed": outputs["unknown"],
        "unknown_listed_unseen": outputs["unknown"][~seen[labels]],
    }
    return {
        "estimate_error": [(model.report["validation"]["h"] or np.nan) - h],
        "inside_interval": [low <= h <= high],
        "interval_width": [high - low],
        "h_lost_to_bias": [
            best_possible_h(Evidence.of(outputs["scores"], seen, labels, outputs), outputs["margin"]) - h
        ],
        "seen_classes_lost": [not hits[rows].any() and among_seen[rows].mean() > 0.8 for rows in tested],
        **flagged,
        "confidence": outputs["probabilities"].max(axis=1),
        "hits": hits,
    }


def summed_up(facts):
    """Over several fits. Shares are in percent, and every test photo counts once."""
    each = {key: np.concatenate([one[key] for one in facts]) for key in facts[0]}
    confidence, hits = each.pop("confidence"), each.pop("hits")
    gaps = np.bincount(np.minimum((confidence * _BINS).astype(int), _BINS - 1), confidence - hits)
    return {
        **{key: float(values.mean() * (100 if values.dtype == bool else 1)) for key, values in each.items()},
        "ece": float(100 * np.abs(gaps).sum() / len(hits)),
        "sure_answers": float(100 * np.mean(confidence >= _SURE)),
        "sure_and_right": float(100 * hits[confidence >= _SURE].mean())
        if confidence.max() >= _SURE
        else None,
    }
