"""The forms of TDCSS's losses. Each is a mean over the rows that `mask` picks."""

import tensorflow as tf


def masked_mean(values: tf.Tensor, mask: tf.Tensor | bool = True) -> tf.Tensor:
    weights = tf.cast(mask, "float32") * tf.ones_like(values)
    return tf.reduce_sum(weights * values) / tf.maximum(tf.reduce_sum(weights), 1)


def cross_entropy(logits: tf.Tensor, labels: tf.Tensor, mask: tf.Tensor | bool = True) -> tf.Tensor:
    """`labels` is a class for each row, or a distribution over the classes."""
    if labels.dtype.is_integer:
        return masked_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits), mask)
    return masked_mean(tf.nn.softmax_cross_entropy_with_logits(labels, logits), mask)


def negative_entropy(logits: tf.Tensor, mask: tf.Tensor | bool = True) -> tf.Tensor:
    return -cross_entropy(logits, tf.nn.softmax(logits), mask)


def donsker_varadhan(joint: tf.Tensor, apart: tf.Tensor, mask: tf.Tensor | bool = True) -> tf.Tensor:
    """MINE's lower bound on mutual information, in nats, from a critic's scores of true and mixed pairs."""
    mask = tf.broadcast_to(mask, tf.shape(apart))
    count = tf.reduce_sum(tf.cast(mask, "float32"))
    log_mean = tf.reduce_logsumexp(tf.where(mask, apart, -float("inf"))) - tf.math.log(count)
    return masked_mean(joint, mask) - tf.where(count > 0, log_mean, 0.0)


def relative_error(rebuilt: tf.Tensor, original: tf.Tensor, mask: tf.Tensor | bool = True) -> tf.Tensor:
    """The squared error as a share of the original's square, so that its weight suits any features."""
    error, size = (
        masked_mean(tf.reduce_sum(each**2, axis=1), mask) for each in (rebuilt - original, original)
    )
    return tf.math.divide_no_nan(error, size)
