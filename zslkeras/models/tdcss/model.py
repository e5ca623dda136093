"""The TDCSS model: its players, their losses, and the two stages of a training step."""

from collections.abc import Sequence
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from zslkeras.models.head import Inputs, Terms, descend, pooled_features, unit
from zslkeras.models.optimizer import FusedAdamW
from zslkeras.models.scorer import ClassNormaliser, Scorer
from zslkeras.models.statistics import ClassStatistics
from zslkeras.models.tdcss.losses import cross_entropy, masked_mean, negative_entropy, relative_error
from zslkeras.models.tdcss.networks import Critic, Judge, Perceptron
from zslkeras.models.tdcss.reduction import Discriminants, principal_axes
from zslkeras.models.tdcss.roles import draw_roles
from zslkeras.support.layers import fixed_weight, keep_arguments, serializable

Objectives = dict[str, dict[str, float]]
"""For each player, the weight of each loss in the sum that it descends."""


@serializable
class TDCSS(Scorer):
    """Task-correlated disentanglement and controllable sample synthesis.

    It trains on shuffled batches of (pooled features, labels). `objectives` says who learns from which loss,
    and `stage_one_losses` and `stage_two_losses` say what each loss is.

    Args:
        class_vectors: a row for each seen class, in the order of the labels.
        feature_width: the length of a pooled feature vector.
        unseen_vectors: the classes that stage 2 makes samples of. Without any, there is no stage 2.
        disentangle, centre_samples, edge_samples: False leaves that part out.
        targets: how many of a batch's classes are targets in stage 1; see `draw_roles`.
        components: if not 0, features and class vectors are cut to at most this many axes. Call `adapt`.
        extractor_widths: the layers of E.
        factor_widths: the layers of E_cor and of E_ind.
        classifier_hidden, reconstructor_hidden, converter_hidden: the hidden layers of W, R and each C.
        judge_hidden: the hidden layers of the MINE critic and of the domain identifier.
        dropout: the rate on E's output.
        cosine: False gives the paper's form: plain dot products.
        scale: what cosines are multiplied by in the losses.
        evenness: see `ClassNormaliser`.
        own_adversary: whether h_ind has a classifier of its own to confuse. The paper uses W.
        independent_width: the length of h_ind if it has; otherwise it is as long as h_cor.
        confusion_weight, reconstruction_weight, information_weight: of those losses, for the encoder.
        centre_weight, edge_weight: of each kind of sample, for W.
        edge_reach: an edge sample's distance from its source, as a share of the source's length. 0 frees it.
        softness: the temperature of the transfer loss's soft labels.
        stage_two_rate: stage 2's learning rate, as a share of stage 1's.
        rounds: a batch is dealt into this many for stage 1, and stage 2 reads one of them.
        converter_gain: multiplies the converters' input, a difference of two unit vectors.
    """

    learns_from_class_vectors = True

    def __init__(
        self,
        class_vectors: np.ndarray,
        feature_width: int,
        unseen_vectors: np.ndarray | None = None,
        disentangle: bool = True,
        centre_samples: bool = True,
        edge_samples: bool = True,
        targets: int | Literal["all"] = "all",
        components: int = 0,
        extractor_widths: Sequence[int] = (512,),
        factor_widths: Sequence[int] = (128,),
        classifier_hidden: Sequence[int] = (),
        reconstructor_hidden: Sequence[int] = (),
        converter_hidden: Sequence[int] = (),
        judge_hidden: Sequence[int] = (64,),
        dropout: float = 0.3,
        cosine: bool = True,
        scale: float = 12.0,
        evenness: float = 0.1,
        own_adversary: bool = True,
        independent_width: int = 32,
        confusion_weight: float = 10.0,
        reconstruction_weight: float = 5.0,
        information_weight: float = 1e-4,
        centre_weight: float = 0.3,
        edge_weight: float = 0.7,
        edge_reach: float = 0.7,
        softness: float = 0.1,
        stage_two_rate: float = 0.6,
        rounds: int = 1,
        converter_gain: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(class_vectors, **kwargs)
        keep_arguments(self, locals())
        seen, values = np.shape(class_vectors)
        unseen_vectors = np.zeros((0, values)) if unseen_vectors is None else unseen_vectors
        if np.shape(unseen_vectors)[1:] != (values,):
            raise ValueError(
                f"`unseen_vectors` must be [classes, {values}]. Received: shape {np.shape(unseen_vectors)}."
            )
        if targets != "all" and not (isinstance(targets, int) and targets > 0):
            raise ValueError(f'`targets` must be "all" or a positive integer. Received: {targets!r}.')
        self.unseen_vectors = fixed_weight(self, "unseen_vectors", unseen_vectors)

        self.normaliser = ClassNormaliser(values, name="normaliser")
        self.normaliser.adapt(class_vectors, evenness)
        feature_axes, class_axes = feature_width, values
        if components:
            feature_axes = min(components, feature_width, max(seen - 1, 1))
            class_axes = min(components, values, seen + len(unseen_vectors))
            self.discriminants = Discriminants(feature_width, feature_axes, name="discriminants")
            self.class_basis = fixed_weight(self, "class_basis", np.eye(values, class_axes))
        self.class_embeddings = fixed_weight(
            self, "class_embeddings", self.embed_classes(self._all_vectors())
        )
        self._create_networks(feature_axes, class_axes)
        terms = [term for stage in (1, 2) for row in self.objectives(stage).values() for term in row]
        self.trackers = [
            keras.metrics.Mean(name=name) for name in dict.fromkeys(["loss", "accuracy", *terms])
        ]
        self.build()

    def _create_networks(self, feature_axes: int, class_axes: int) -> None:
        extracted, (*factor_hidden, factor) = self.extractor_widths[-1], self.factor_widths
        self.seeds = keras.random.SeedGenerator()
        self.drop = keras.layers.Dropout(self.dropout)
        self.extractor = Perceptron(feature_axes, *self.extractor_widths, name="extractor")
        self.correlated = Perceptron(extracted, *factor_hidden, factor, name="correlated")
        self.classifier = Perceptron(factor, *self.classifier_hidden, class_axes, name="classifier")
        if self.disentangle:
            rest = self.independent_width if self.own_adversary else factor
            self.independent = Perceptron(extracted, *factor_hidden, rest, name="independent")
            self.reconstructor = Perceptron(
                factor + rest, *self.reconstructor_hidden, feature_axes, name="reconstructor"
            )
            self.critic = Critic(factor + rest, self.judge_hidden, name="critic")
            if self.own_adversary:
                self.adversary = Perceptron(rest, self.class_vectors.shape[0], name="adversary")
        if self.centre_samples:
            self.centre_converter = Perceptron(
                class_axes, *self.converter_hidden, factor, name="centre_converter"
            )
            self.identifier = Judge(factor, *self.judge_hidden, 2, activation="leaky_relu", name="identifier")
        if self.edge_samples:
            self.edge_converter = Perceptron(
                class_axes, *self.converter_hidden, factor, name="edge_converter"
            )

    def objectives(self, stage: int) -> Objectives:
        """Who learns from what in stage 1 or 2. The encoder is E, E_cor and E_ind; the classifier is W."""
        if stage == 2:
            table = {"centre_converter": {"unseen_transfer": 1.0}, "classifier": {"unseen_as_target": 1.0}}
            return table if self.centre_samples and self.unseen_vectors.shape[0] else {}
        table = {"encoder": {"classify": 1}, "classifier": {"classify": 1}}
        if self.disentangle:
            table["encoder"]["confuse"] = self.confusion_weight
            table["encoder"]["reconstruct"] = self.reconstruction_weight
            table["encoder"]["dependence"] = self.information_weight
            table["reconstructor"] = {"reconstruct": 1}
            table["critic"] = {"mutual_information": -1}
            table.setdefault("adversary" if self.own_adversary else "classifier", {})[
                "classify_independent"
            ] = 1
        if self.centre_samples:
            table["centre_converter"] = {"centre_as_target": 1, "transfer": 1, "fool": 1}
            table["classifier"]["centre_as_target"] = self.centre_weight
            table["identifier"] = {"discriminate": 1}
        if self.edge_samples:
            table["edge_converter"] = {"edge_as_target": 1}
            table["classifier"]["edge_as_source"] = self.edge_weight
        return table

    def stage_one_losses(self, features: tf.Tensor, labels: tf.Tensor, training: bool) -> Terms:
        """Seen classes play both parts, so that real images of the targets are there to compare with."""
        classes = self.class_embeddings[: self.class_vectors.shape[0]]
        is_source, is_target, targets = draw_roles(labels, self.targets, self.seeds)
        extracted = self._extract(features, training)
        h_cor = self.correlated(extracted)
        logits = self._logits(h_cor, classes)
        losses = {"accuracy": masked_mean(tf.cast(tf.math.in_top_k(labels, logits, 1), "float32"))}
        losses["loss"] = losses["classify"] = cross_entropy(logits, labels, is_source)
        if self.disentangle:
            h_ind = self.independent(extracted)
            logits = self.adversary(h_ind) if self.own_adversary else self._logits(h_ind, classes)
            rebuilt = self.reconstructor(tf.concat([h_cor, h_ind], axis=1))
            losses["classify_independent"] = cross_entropy(logits, labels, is_source)
            losses["confuse"] = negative_entropy(logits, is_source)
            losses["reconstruct"] = relative_error(rebuilt, features, is_source)
            losses["mutual_information"] = self.critic(h_cor, h_ind, rows=is_source)
            # Below zero the bound is only the critic's mistake, which the encoder could deepen without end.
            losses["dependence"] = tf.nn.relu(losses["mutual_information"])
        differences = tf.gather(classes, targets) - tf.gather(classes, labels)
        if self.centre_samples:
            centre = self._centre_sample(h_cor, differences)
            logits, verdict = self._logits(centre, classes), self.identifier(centre)
            real, made = tf.ones_like(labels), tf.zeros_like(labels)
            losses["centre_as_target"] = cross_entropy(logits, targets, is_source)
            losses["transfer"] = cross_entropy(logits, self._soft_labels(targets, classes), is_source)
            losses["fool"] = cross_entropy(verdict, real, is_source)
            losses["discriminate"] = cross_entropy(verdict, made, is_source)
            losses["discriminate"] += cross_entropy(self.identifier(h_cor), real, is_target)
        if self.edge_samples:
            logits = self._logits(self._edge_sample(h_cor, differences), classes)
            losses["edge_as_target"] = cross_entropy(logits, targets, is_source)
            losses["edge_as_source"] = cross_entropy(logits, labels, is_source)
        return losses

    def stage_two_losses(self, features: tf.Tensor, labels: tf.Tensor, training: bool) -> Terms:
        """Each image is converted into an unseen class, and all classes compete."""
        classes, seen = self.class_embeddings.value, self.class_vectors.shape[0]
        targets = keras.random.randint((tf.shape(labels)[0],), seen, classes.shape[0], seed=self.seeds)
        h_cor = self.correlated(self._extract(features, training))
        centre = self._centre_sample(h_cor, tf.gather(classes, targets) - tf.gather(classes, labels))
        logits = self._logits(centre, classes)
        return {
            "unseen_transfer": cross_entropy(logits, self._soft_labels(targets, classes)),
            "unseen_as_target": cross_entropy(logits, targets),
        }

    def train_step(self, data: tuple[Inputs, tf.Tensor]) -> Terms:
        inputs, labels = data
        features, labels = self._reduce(inputs), tf.cast(labels, "int32")
        batches = [
            (features[turn :: self.rounds], labels[turn :: self.rounds]) for turn in range(self.rounds)
        ]
        losses, *_ = [self._play(1, *batch) for batch in batches]
        return self.track(losses | (self._play(2, *batches[0]) if self.objectives(2) else {}))

    def _play(self, stage: int, features: tf.Tensor, labels: tf.Tensor) -> Terms:
        """One forward pass, after which each player steps down its own objective."""
        with tf.GradientTape(persistent=True) as tape:
            losses = (self.stage_one_losses if stage == 1 else self.stage_two_losses)(features, labels, True)
            totals = {
                player: tf.add_n([weight * losses[name] for name, weight in row.items() if weight])
                for player, row in self.objectives(stage).items()
            }
        for player, total in totals.items():
            descend(tape, total, (self.optimizer_of(player, stage), self.variables_of(player)))
        return losses

    def gradient_sizes(self, inputs: Inputs, labels: tf.Tensor) -> Terms:
        """How hard each loss pulls on each player: the length of its weighted gradient, as "player/loss"."""
        draws = self.seeds.state.numpy()
        with tf.GradientTape(persistent=True) as tape:
            losses = self.loss_terms(inputs, labels)
        self.seeds.state.assign(draws)  # Measuring must not change what training does next.
        return {
            f"{player}/{name}": abs(weight)
            * tf.linalg.global_norm(tape.gradient(losses[name], self.variables_of(player)))
            for stage in (1, 2)
            for player, row in self.objectives(stage).items()
            for name, weight in row.items()
        }

    def loss_terms(self, inputs: Inputs, labels: tf.Tensor, training: bool = False) -> Terms:
        batch = self._reduce(inputs), tf.cast(labels, "int32"), training
        return self.stage_one_losses(*batch) | (self.stage_two_losses(*batch) if self.objectives(2) else {})

    def compile(self, optimizer: Any = "auto", **kwargs: Any) -> None:
        """`optimizer` is the encoder's. Each other player gets a copy, which follows its learning rate."""
        super().compile(FusedAdamW(2e-3, weight_decay=0.05) if optimizer == "auto" else optimizer, **kwargs)
        copies = {}
        for stage, share in ((1, 1.0), (2, self.stage_two_rate)):
            rate = {"learning_rate": lambda share=share: share * self.optimizer.learning_rate}
            for player in (player for player in self.objectives(stage) if player != "encoder"):
                copies[f"{player}_{stage}"] = copy = self.optimizer.from_config(
                    self.optimizer.get_config() | rate
                )
                copy.build(self.variables_of(player))
        self.other_optimizers = copies

    @property
    def optimizers(self) -> list[keras.Optimizer]:
        return [self.optimizer, *self.other_optimizers.values()]

    def optimizer_of(self, player: str, stage: int = 1) -> keras.Optimizer:
        return self.optimizer if player == "encoder" else self.other_optimizers[f"{player}_{stage}"]

    def variables_of(self, player: str) -> list[keras.Variable]:
        parts = ["extractor", *self._factor_names] if player == "encoder" else [player]
        return [variable for part in parts for variable in getattr(self, part).trainable_variables]

    def optimized_variables(self) -> list[keras.Variable]:
        return self.variables_of("encoder")

    def adapt(self, statistics: ClassStatistics, shrinkage: float = 0.5) -> None:
        """Find the axes that `components` keeps."""
        if self.components:
            self.discriminants.adapt(statistics, shrinkage)
            classes = self.normaliser(self._all_vectors()).numpy()
            self.class_basis.assign(principal_axes(classes, self.class_basis.shape[1]))
            self.class_embeddings.assign(self.embed_classes(self._all_vectors()))

    def embed_images(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        return self._embed(self.correlated(self._extract(self._reduce(inputs), training)))

    def embed_classes(self, vectors: tf.Tensor) -> tf.Tensor:
        classes = self.normaliser(vectors)
        return unit(tf.matmul(classes, self.class_basis)) if self.components else classes

    def factors(self, features: Inputs) -> dict[str, tf.Tensor]:
        """The "correlated" factor of each image and, with disentanglement, the "independent" one."""
        extracted = self._extract(self._reduce(features), training=False)
        return {name: getattr(self, name)(extracted) for name in self._factor_names}

    def pseudo_samples(
        self, features: Inputs, source_vectors: np.ndarray, target_vectors: np.ndarray
    ) -> dict[str, tf.Tensor]:
        """Each image converted from its class into a target class: the "centre" and "edge" samples, if on."""
        h_cor = self.factors(features)["correlated"]
        differences = self.embed_classes(target_vectors) - self.embed_classes(source_vectors)
        samples = {"centre": self._centre_sample(h_cor, differences)} if self.centre_samples else {}
        return samples | ({"edge": self._edge_sample(h_cor, differences)} if self.edge_samples else {})

    @property
    def _factor_names(self) -> tuple[str, ...]:
        return ("correlated", "independent") if self.disentangle else ("correlated",)

    def _all_vectors(self) -> tf.Tensor:
        return tf.concat([self.class_vectors, self.unseen_vectors], axis=0)

    def _reduce(self, inputs: Inputs) -> tf.Tensor:
        features = pooled_features(inputs)
        return self.discriminants(features) if self.components else features

    def _extract(self, features: tf.Tensor, training: bool) -> tf.Tensor:
        return self.drop(tf.nn.relu(self.extractor(features)), training=training)

    def _centre_sample(self, h_cor: tf.Tensor, differences: tf.Tensor) -> tf.Tensor:
        return h_cor + self.centre_converter(self.converter_gain * differences)

    def _edge_sample(self, h_cor: tf.Tensor, differences: tf.Tensor) -> tf.Tensor:
        offset = self.edge_converter(self.converter_gain * differences)
        if self.edge_reach:
            offset = self.edge_reach * tf.norm(h_cor, axis=1, keepdims=True) * unit(offset)
        return h_cor + offset

    def _embed(self, factor: tf.Tensor) -> tf.Tensor:
        embedding = self.classifier(factor)
        return unit(embedding) if self.cosine else embedding

    def _logits(self, factor: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        return tf.matmul(self._embed(factor), classes * (self.scale if self.cosine else 1), transpose_b=True)

    def _soft_labels(self, targets: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(
            tf.matmul(tf.gather(classes, targets), classes, transpose_b=True) / self.softness
        )
