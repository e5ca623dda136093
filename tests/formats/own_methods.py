"""Methods as users write them: the manual's example, and one that holds built-in parts."""

import keras
import numpy as np
import tensorflow as tf

from zslkeras.models import Scorer, SetNet


@keras.saving.register_keras_serializable("mine")
class LeastSquares(Scorer):
    def __init__(self, class_vectors, width, **kwargs):
        super().__init__(class_vectors, **kwargs)
        self.width = width
        self.kernel = self.add_weight(shape=(width, class_vectors.shape[1]))
        self.build()

    def embed_images(self, inputs, training=False):
        return tf.math.l2_normalize(tf.cast(inputs["pooled"], "float32") @ self.kernel, axis=1)

    def embed_classes(self, vectors):
        return tf.math.l2_normalize(vectors, axis=1)


def fit_least_squares(stage):
    pooled = np.float32(stage.features.only(["pooled"]).batch(slice(None))["pooled"])
    scorer = LeastSquares(stage.seen_vectors, stage.feature_width)
    scorer.kernel.assign(np.linalg.lstsq(pooled, stage.seen_vectors[stage.labels])[0])
    return scorer


@keras.saving.register_keras_serializable("mine")
class Turned(Scorer):
    """A SetNet, given as an argument, whose image embeddings go through one more layer."""

    def __init__(self, class_vectors, setnet, **kwargs):
        super().__init__(class_vectors, **kwargs)
        self.setnet = setnet
        self.reads = setnet.reads
        width = class_vectors.shape[1] + 1
        self.turn = keras.layers.Dense(width)
        self.turn.build((None, width))
        self.build()

    def embed_images(self, inputs, training=False):
        embeddings = self.setnet.embed_images(inputs)
        return embeddings + 0.2 * self.turn(embeddings)

    def embed_classes(self, vectors):
        return self.setnet.embed_classes(vectors)


def fit_turned(stage):
    setnet = SetNet(stage.seen_vectors, stage.feature_width, maps=2, hidden=8)
    stage.train(setnet, stage.settings.setnet, "setnet")
    return Turned(stage.seen_vectors, setnet)


OWN_METHODS = {"least-squares": fit_least_squares, "turned": fit_turned}
