"""The TDCSS model: its players, their losses, and the two stages of a training step."""

from collections.abc import Sequence
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from zslkeras.keras_support import fixed_weight, serializable
from zslkeras.models.head import Inputs, Terms, descend, pooled_features, unit
from zslkeras.models.scorer import ClassNormaliser, Scorer
from zslkeras.models.tdcss.losses import cross_entropy, masked_mean, negative_entropy
from zslkeras.models.tdcss.networks import Critic, Perceptron
from zslkeras.models.tdcss.roles import Roles, draw_roles

Objectives = dict[str, dict[str, float]]


@serializable
class TDCSS(Scorer):
    """Task-correlated disentanglement and controllable sample synthesis."""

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
        extractor_widths: Sequence[int] = (512,),
        factor_widths: Sequence[int] = (256,),
        classifier_hidden: Sequence[int] = (),
        reconstructor_hidden: Sequence[int] = (),
        converter_hidden: Sequence[int] = (128,),
        judge_hidden: Sequence[int] = (64,),
        dropout: float = 0.3,
        cosine: bool = True,
        scale: float = 15.0,
        evenness: float = 0.25,
        own_adversary: bool = True,
        confusion_weight: float = 1.0,
        reconstruction_weight: float = 1.0,
        information_weight: float = 1e-4,
        edge_weight: float = 0.3,
        softness: float = 0.1,
        replay_weight: float = 1.0,
        stage_two_rate: float = 0.1,
        rounds: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(class_vectors, **kwargs)
        values = np.shape(class_vectors)[1]
        unseen_vectors = np.zeros((0, values)) if unseen_vectors is None else unseen_vectors
        self.feature_width = feature_width
        self.unseen_vectors = fixed_weight(self, unseen_vectors)
        self.disentangle = disentangle
        self.centre_samples = centre_samples
        self.edge_samples = edge_samples
        self.targets = targets
        self.extractor_widths = extractor_widths
        self.factor_widths = factor_widths
        self.classifier_hidden = classifier_hidden
        self.reconstructor_hidden = reconstructor_hidden
        self.converter_hidden = converter_hidden
        self.judge_hidden = judge_hidden
        self.dropout = dropout
        self.cosine = cosine
        self.scale = scale
        self.evenness = evenness
        self.own_adversary = own_adversary
        self.confusion_weight = confusion_weight
        self.reconstruction_weight = reconstruction_weight
        self.information_weight = information_weight
        self.edge_weight = edge_weight
        self.softness = softness
        self.replay_weight = replay_weight
        self.stage_two_rate = stage_two_rate
        self.rounds = rounds

        self.normaliser = ClassNormaliser(values)
        if cosine:
            self.normaliser.adapt(class_vectors, evenness)
        self.centre = fixed_weight(self, np.zeros(feature_width))
        self.gain = fixed_weight(self, 1)
        self.seeds = keras.random.SeedGenerator()
        self.drop = keras.layers.Dropout(dropout)
        extracted, factor = extractor_widths[-1], factor_widths[-1]
        self.extractor = Perceptron(feature_width, *extractor_widths)
        self.correlated = Perceptron(extracted, *factor_widths)
        self.classifier = Perceptron(factor, *classifier_hidden, values)
        if disentangle:
            self.independent = Perceptron(extracted, *factor_widths)
            self.reconstructor = Perceptron(2 * factor, *reconstructor_hidden, feature_width)
            self.critic = Critic(factor, judge_hidden)
            if own_adversary:
                self.adversary = Perceptron(factor, len(class_vectors))
        if centre_samples:
            self.centre_converter = Perceptron(values, *converter_hidden, factor)
            self.identifier = Perceptron(factor, *judge_hidden, 2, activation="leaky_relu")
        if edge_samples:
            self.edge_converter = Perceptron(values, *converter_hidden, factor)
        terms = [term for stage in self.objectives() for row in stage.values() for term in row]
        self.trackers = [
            keras.metrics.Mean(name=name) for name in dict.fromkeys(["loss", "accuracy", *terms])
        ]
        self.build()

    def objectives(self) -> tuple[Objectives, Objectives]:
        """For each stage: each player, and the weight of each loss in the sum that it alone descends."""
        one: Objectives = {"encoder": {"classify": 1}, "classifier": {"classify": 1}}
        two: Objectives = {}
        if self.disentangle:
            one["encoder"] |= {
                "confuse": self.confusion_weight,
                "reconstruct": self.reconstruction_weight,
                "mutual_information": self.information_weight,
            }
            one["reconstructor"] = {"reconstruct": 1}
            one["critic"] = {"mutual_information": -1}
            for player in ["adversary"] if self.own_adversary else ["encoder", "classifier"]:
                one.setdefault(player, {})["classify_independent"] = 1
        if self.centre_samples:
            one["centre_converter"] = {"centre_as_target": 1, "transfer": 1, "fool": 1}
            one["classifier"]["centre_as_target"] = 1
            one["identifier"] = {"discriminate": 1}
        if self.edge_samples:
            one["edge_converter"] = {"edge_as_target": 1}
            one["classifier"]["edge_as_source"] = self.edge_weight
        if self.centre_samples and self.unseen_vectors.shape[0]:
            two["centre_converter"] = {"unseen_transfer": 1}
            two["classifier"] = {"unseen_centre_as_target": 1, "replay": self.replay_weight}
        return one, two

    def stage_one_losses(self, features: tf.Tensor, labels: tf.Tensor, roles: Roles, training: bool) -> Terms:
        classes, sources = self.embed_seen_classes(), roles.is_source
        extracted = self._extract(features, training)
        correlated = self.correlated(extracted)
        logits = self._logits(correlated, classes)
        losses = {"classify": cross_entropy(logits, labels, sources)}
        losses["loss"] = losses["classify"]
        losses["accuracy"] = masked_mean(keras.metrics.sparse_categorical_accuracy(labels, logits))
        if self.disentangle:
            independent = self.independent(extracted)
            guess = self.adversary(independent) if self.own_adversary else self._logits(independent, classes)
            rebuilt = self.reconstructor(tf.concat([correlated, independent], axis=1))
            losses["classify_independent"] = cross_entropy(guess, labels, sources)
            losses["confuse"] = negative_entropy(guess, sources)
            losses["reconstruct"] = masked_mean(tf.reduce_mean((rebuilt - features) ** 2, axis=1), sources)
            losses["mutual_information"] = self.critic(correlated, independent, sources)
        samples = self._convert(correlated, tf.gather(classes, labels), tf.gather(classes, roles.targets))
        if self.centre_samples:
            logits = self._logits(samples["centre"], classes)
            on_real, on_centre = self.identifier(correlated), self.identifier(samples["centre"])
            real, made = tf.ones_like(labels), tf.zeros_like(labels)
            losses["centre_as_target"] = cross_entropy(logits, roles.targets, sources)
            losses["transfer"] = cross_entropy(logits, self._soft_labels(roles.targets, classes), sources)
            losses["fool"] = cross_entropy(on_centre, real, sources)
            losses["discriminate"] = cross_entropy(on_real, real, roles.is_target)
            losses["discriminate"] += cross_entropy(on_centre, made, sources)
        if self.edge_samples:
            logits = self._logits(samples["edge"], classes)
            losses["edge_as_target"] = cross_entropy(logits, roles.targets, sources)
            losses["edge_as_source"] = cross_entropy(logits, labels, sources)
        return losses

    def stage_two_losses(self, features: tf.Tensor, labels: tf.Tensor, training: bool) -> Terms:
        classes = self.embed_classes(tf.concat([self.class_vectors, self.unseen_vectors], axis=0))
        targets = keras.random.randint(
            (tf.shape(labels)[0],), self.class_vectors.shape[0], classes.shape[0], seed=self.seeds
        )
        correlated = self.correlated(self._extract(features, training))
        centre = self._convert(correlated, tf.gather(classes, labels), tf.gather(classes, targets))["centre"]
        logits = self._logits(centre, classes)
        return {
            "unseen_transfer": cross_entropy(logits, self._soft_labels(targets, classes)),
            "unseen_centre_as_target": cross_entropy(logits, targets),
            "replay": cross_entropy(self._logits(correlated, classes), labels),
        }

    def train_step(self, data: tuple[Inputs, tf.Tensor]) -> Terms:
        features, labels = self._standardise(data[0]), tf.cast(data[1], "int32")
        one, two = self.objectives()
        size = tf.shape(labels)[0]
        for turn in range(self.rounds):
            rows = (turn + self.rounds * tf.range(-(-size // self.rounds))) % size
            batch = tf.gather(features, rows), tf.gather(labels, rows)
            with tf.GradientTape(persistent=True) as tape:
                losses = self.stage_one_losses(*batch, draw_roles(batch[1], self.targets, self.seeds), True)
                totals = _totals(one, losses)
            self._update(tape, totals, "one")
        if two:
            with tf.GradientTape(persistent=True) as tape:
                losses |= self.stage_two_losses(*batch, training=True)
                totals = _totals(two, losses)
            self._update(tape, totals, "two")
        return self.track(losses)

    def loss_terms(self, inputs: Inputs, labels: tf.Tensor, training: bool = False) -> Terms:
        features, labels = self._standardise(inputs), tf.cast(labels, "int32")
        losses = self.stage_one_losses(
            features, labels, draw_roles(labels, self.targets, self.seeds), training
        )
        return losses | (self.stage_two_losses(features, labels, training) if self.objectives()[1] else {})

    def _update(self, tape: tf.GradientTape, totals: Terms, stage: str) -> None:
        for player, total in totals.items():
            descend(tape, total, (self.player_optimizers[f"{player}_{stage}"], self.variables_of(player)))

    def variables_of(self, player: str) -> list[keras.Variable]:
        parts = [player] if player != "encoder" else ["extractor", "correlated", "independent"]
        return [v for part in parts if hasattr(self, part) for v in getattr(self, part).trainable_variables]

    def optimized_variables(self) -> list[keras.Variable]:
        return self.variables_of("encoder")

    def compile(self, optimizer: Any = "auto", **kwargs: Any) -> None:
        super().compile(optimizer, **kwargs)
        optimizers = {"encoder_one": self.optimizer}
        for stage, players, share in zip(
            ("one", "two"), self.objectives(), (1, self.stage_two_rate), strict=True
        ):
            for player in players:
                if player != "encoder":
                    rate = {"learning_rate": lambda share=share: share * self.optimizer.learning_rate}
                    own = type(self.optimizer)(**self.optimizer.get_config() | rate)
                    own.build(self.variables_of(player))
                    optimizers[f"{player}_{stage}"] = own
        self.player_optimizers = optimizers

    @property
    def optimizers(self) -> list[keras.Optimizer]:
        return list(self.player_optimizers.values())

    def adapt(self, inputs: Inputs) -> None:
        """Centre and scale the features, from a sample of them."""
        mean, variance = tf.nn.moments(pooled_features(inputs), axes=[0])
        self.centre.assign(mean)
        self.gain.assign(tf.math.rsqrt(tf.reduce_mean(variance) + 1e-12))

    def embed_images(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        return self._embed(self.correlated(self._extract(self._standardise(inputs), training)))

    def embed_classes(self, vectors: tf.Tensor) -> tf.Tensor:
        return self.normaliser(vectors)

    def factors(self, features: Inputs) -> dict[str, tf.Tensor]:
        """The "correlated" factor of each image and, with disentanglement, the "independent" one."""
        extracted = self._extract(self._standardise(features), training=False)
        names = ("correlated", "independent") if self.disentangle else ("correlated",)
        return {name: getattr(self, name)(extracted) for name in names}

    def pseudo_samples(
        self, features: Inputs, source_vectors: np.ndarray, target_vectors: np.ndarray
    ) -> dict[str, tf.Tensor]:
        """The "centre" and "edge" samples of a target class that each image gives, unless switched off."""
        sources, targets = self.embed_classes(source_vectors), self.embed_classes(target_vectors)
        return self._convert(self.factors(features)["correlated"], sources, targets)

    def _standardise(self, inputs: Inputs) -> tf.Tensor:
        return (pooled_features(inputs) - self.centre) * self.gain

    def _extract(self, features: tf.Tensor, training: bool) -> tf.Tensor:
        return self.drop(tf.nn.relu(self.extractor(features)), training=training)

    def _convert(self, correlated: tf.Tensor, sources: tf.Tensor, targets: tf.Tensor) -> dict[str, tf.Tensor]:
        samples = {}
        if self.centre_samples:
            samples["centre"] = correlated + self.centre_converter(targets - sources)
        if self.edge_samples:
            samples["edge"] = correlated + self.edge_converter(targets - sources)
        return samples

    def _embed(self, factor: tf.Tensor) -> tf.Tensor:
        embedding = self.classifier(factor)
        return unit(embedding) if self.cosine else embedding

    def _logits(self, factor: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        return tf.matmul(self._embed(factor), classes, transpose_b=True) * (self.scale if self.cosine else 1)

    def _soft_labels(self, targets: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(
            tf.matmul(tf.gather(classes, targets), classes, transpose_b=True) / self.softness
        )


def _totals(objectives: Objectives, losses: Terms) -> Terms:
    return {
        player: tf.add_n([weight * losses[name] for name, weight in row.items() if weight])
        for player, row in objectives.items()
    }
