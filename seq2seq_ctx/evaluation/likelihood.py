"""How probable a model finds held-out replies, and how well it tags held-out utterances."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.data.pipeline import ReplyExamples
from seq2seq_ctx.data.utterances import ActExamples
from seq2seq_ctx.models.act_classifier import ActClassifier
from seq2seq_ctx.models.seq2seq import Seq2Seq
from seq2seq_ctx.text.vocabulary import UNKNOWN


class Meter(NamedTuple):
    measure: Callable[[Any], list[tf.Tensor]]  # of one batch
    figures: Callable[..., dict[str, Any]]  # from the sums of those over all batches


def perplexity_meter(model: Seq2Seq) -> Meter:
    """Perplexity is per reply token, END and unknown words included."""

    def measure(examples: ReplyExamples) -> list[tf.Tensor]:
        prompts, replies = examples
        log_probs = model.log_probs(model.encode(prompts), replies)
        counted = (-log_probs, replies.lengths, replies.ids == UNKNOWN)
        return [tf.reduce_sum(tf.cast(each, tf.float32)) for each in counted]

    def figures(nats: float, tokens: float, unknown: float) -> dict[str, Any]:
        loss = float(nats / tokens)
        # A diverged model's loss can be finite and its exponential not.
        perplexity = math.exp(min(loss, 700))
        return {"loss": loss, "perplexity": perplexity, "unknown_share": float(unknown / tokens)}

    return Meter(measure, figures)


def act_loss(logits: tf.Tensor, acts: tf.Tensor) -> tf.Tensor:
    """The summed cross-entropy of [N, labels] logits against one-hot, or all-zero, `acts`."""
    return -tf.reduce_sum(tf.nn.log_softmax(logits) * acts)


def accuracy_meter(model: ActClassifier) -> Meter:
    """The confusion matrix has a row for each true act and a column for each predicted one."""

    def confusion(logits: tf.Tensor, acts: tf.Tensor) -> tf.Tensor:
        predicted = tf.one_hot(tf.argmax(logits, 1, tf.int32), logits.shape[1])
        return tf.matmul(acts, predicted, transpose_a=True)

    def measure(examples: ActExamples) -> list[tf.Tensor]:
        vectors, acts = model.vectors(examples.utterances), examples.acts
        informed = model.logits_in_conversation(vectors, examples.earlier, examples.speakers)
        alone = model.logits(vectors)
        return [act_loss(informed, acts), confusion(alone, acts), confusion(informed, acts)]

    def figures(nats: float, alone: np.ndarray, informed: np.ndarray) -> dict[str, Any]:
        found = {"loss": float(nats / alone.sum())} | _from_confusion(alone)
        if model.config.history:
            found |= {f"conversation_{k}": v for k, v in _from_confusion(informed).items()}
        return found

    return Meter(measure, figures)


def _from_confusion(confusion: np.ndarray) -> dict[str, Any]:
    counts, correct = confusion.sum(axis=1), confusion.diagonal()
    return {
        "accuracy": float(correct.sum() / counts.sum()),
        "mean_recall": float(np.mean(correct[counts > 0] / counts[counts > 0])),
        "confusion": confusion.astype(int).tolist(),
    }
