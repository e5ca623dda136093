"""The SetNet paper's recipe, its gate and its sweeps, on cropped CUB."""

import numpy as np
from scipy.special import softmax

from benchmarks.bench import Bench
from benchmarks.common import over_seeds, record
from zslkeras.data import DataSource, load_task
from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Evidence
from zslkeras.extraction.extract import task_features
from zslkeras.models.setnet import diversity
from zslkeras.network import NOVEL_BRANCH
from zslkeras.support.layers import replaced
from zslkeras.support.progress import ConsoleProgress
from zslkeras.training.folds import renumbered

# The fold models take a seventieth of the paper's steps, so they take longer ones.
REDUCED = {"features.size": 160, "thaw.blocks": 1, "thaw.epochs": 8, "id3m.epochs": 5, "id3m.rate": 2e-3}
FROZEN = {"dataset": "cub", "recipe": "paper", "backbone": "resnet50", "finetune": False}
FROZEN_EPOCHS = {"setnet.epochs": 8, "id3m.epochs": 20}
SWEPT = {"gate": "none", "validation.folds": 1, "setnet.hidden": 64, "setnet.epochs": 6}
SWEEPS = {"setnet.maps": (1, 2, 4, 6, 8, 10), "setnet.diversity_weight": (0, 0.01, 0.1, 0.2, 0.4, 0.8, 1)}


def fifty_classes():
    cub = load_task(DataSource(dataset="cub"))
    return cub.with_classes(np.argsort(cub.classes.names)[::4])


def recipe(options):
    """The whole recipe with its seven backbones, on ResNet-18 and 50 classes."""
    chosen = {"recipe": "paper", "backbone": "resnet18", "shots": 30}
    bench = Bench(fifty_classes(), REDUCED, options.checkpoints, **chosen)
    protocol = bench.protocol({}, ConsoleProgress())
    (fitted,) = protocol.fit_validation_folds()
    scored = fitted.fold.scored
    labels = renumbered(protocol.data.labels[scored], fitted.fold.active)
    report("resnet18", "validation", fitted, fitted.features.take(scored), labels)
    if options.test:
        report_test("resnet18", bench, protocol.fit_final_fold(protocol.choose([fitted])))


def frozen(options):
    """The paper's heads on a frozen ResNet-50 and all classes. Validation would choose nothing that is scored."""
    if options.test:
        bench = Bench(None, FROZEN_EPOCHS, options.checkpoints, **FROZEN)
        report_test("frozen resnet50", bench, bench.protocol({}, ConsoleProgress()).fit_final_fold())


def report_test(run, bench, final):
    task, precision = bench.task, bench.settings.features.precision
    features = task_features(
        final.network.encoder, task, task.test, precision, ConsoleProgress(), bench.source.start
    )
    report(run, "test", final, features, task.labels[task.test])


def report(run, rows_scored, fitted, features, labels):
    """Accuracy with and without the hard gate, detection beside max-softmax, and what each part learnt."""
    network, start = fitted.network, {"run": run, "rows_scored": rows_scored}
    seen, setnet, twin = network.seen, network.scorer, network.novel_scorer

    def observe(batch):
        observed = replaced(network, novel_scorer=None).observe(batch)
        own = {"map": batch.get(f"{NOVEL_BRANCH}_map")}
        novel = twin.embed_images(own) / network.scale if twin else observed["embedding"]
        return observed | {"novel": novel, "folds": network.detector.id3m.log_probabilities(batch)}

    observed = features.only(network.reads).gathered(observe)
    scores, novel = (observed[name] @ network.class_embeddings.numpy().T for name in ("embedding", "novel"))
    evidence, d = Evidence.of(scores, seen, labels, observed), observed["signals"][:, 0]
    as_trained = scores[:, seen] * network.scale * setnet.maps * features.shape("map")[0]
    detectors = {"id3m": d, "max_softmax": softmax(as_trained.astype(float), axis=1).max(axis=1)}
    detection = {name: metrics.detection(evidence.from_seen, each) for name, each in detectors.items()}

    rows = [{**start, "gate": "none", "fnr": "", **metrics.accuracies(evidence, evidence.lead)}]
    for fnr in metrics.FALSE_NEGATIVE_RATES:
        is_novel = d < fitted.at(fnr).detector.threshold
        gated = Evidence.of(np.where(is_novel[:, None], novel, scores), seen, labels, observed)
        rows.append(
            {**start, "gate": "hard", "fnr": fnr}
            | metrics.accuracies(gated, np.where(is_novel, -1, gated.lead))
            | {"fnr_met": float(is_novel[evidence.from_seen].mean())}
            | {f"{name}_tnr": each["tnr_at_fnr"][str(fnr)] for name, each in detection.items()}
            | {f"{name}_auroc": each["auroc"] for name, each in detection.items()}
        )
    record("papers_gates", rows, [*start, "gate", "fnr"])

    parts = [setnet_figures("setnet", evidence)]
    parts += [setnet_figures("twin", Evidence.of(novel, seen, labels, observed))] if twin else []
    own_labels, class_folds = renumbered(labels[evidence.from_seen], seen), network.detector.id3m.class_folds
    for fold, logs in enumerate(observed["folds"][evidence.from_seen].transpose(1, 0, 2)):
        knows, top = np.take(class_folds, own_labels) != fold, 100 * np.exp(logs.max(axis=1))
        right = metrics.per_class(own_labels[knows], (logs.argmax(axis=1) == own_labels)[knows])
        parts.append(
            {"part": f"fold{fold}", "among_seen": float(right.mean())}
            | {"sure_of_known": float(top[knows].mean()), "sure_of_own_fold": float(top[~knows].mean())}
        )
    record("papers_parts", [start | part for part in parts], [*start, "part"])


def setnet_figures(part, evidence):
    among_seen = metrics.accuracies(evidence, np.ones(len(evidence)))
    return {"part": part, "zsl": among_seen["zsl"], "among_seen": among_seen["seen"]}


def sweeps(options):
    """K and lambda, on validation classes with 10 images of each."""
    runs = {}
    for seed in range(options.seeds):
        bench = Bench(None, SWEPT, options.checkpoints, **FROZEN, shots=10, seed=seed)
        for key, values in SWEEPS.items():
            for value in values:
                protocol = bench.protocol({key: value})
                (fitted,) = protocol.fit_validation_folds()
                figures = {"zsl": protocol.choose([fitted]).validation["zsl"]} | overlap(fitted)
                runs.setdefault((key, value), []).append(figures)
    rows = [{"setting": key, "value": value} | over_seeds(each) for (key, value), each in runs.items()]
    record("papers_sweeps", rows, ["setting", "value"])


def overlap(fitted):
    """The mean Bhattacharyya coefficient between two attention maps."""
    scorer, sample = fitted.network.scorer, fitted.features.batch(fitted.fold.scored[::10])
    if (maps := getattr(scorer, "maps", 0)) < 2:
        return {}
    return {"overlap": 1 - float(np.mean(diversity(scorer.attention(sample)))) / (maps * (maps - 1))}
