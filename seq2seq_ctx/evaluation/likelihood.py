"""How probable a model finds held-out replies, and how well it tags held-out utterances."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from seq2seq_ctx.data.pipeline import ReplyExamples
from seq2seq_ctx.data.utterances import UNSCORED, ActExamples
from seq2seq_ctx.models.act_classifier import ActClassifier
from seq2seq_ctx.models.seq2seq import DialogueSeq2Seq
from seq2seq_ctx.text.vocabulary import UNKNOWN


def summing(measure: Callable[[Any], Any], batches: tf.data.Dataset) -> Callable[[], list[Any]]:
    """Returns a function that adds up the tensors that `measure` gives for each batch."""
    traced = tf.function(measure, input_signature=[batches.element_spec], autograph=False)

    def run() -> list[Any]:
        columns = zip(*(traced(batch) for batch in batches), strict=True)
        return [np.sum(column, axis=0, dtype=np.float64) for column in columns]

    return run


def perplexity_meter(
    model: DialogueSeq2Seq, batches: tf.data.Dataset
) -> Callable[[], dict[str, Any]]:
    """Perplexity is per reply token, END and unknown words included."""

    def measure(examples: ReplyExamples) -> list[tf.Tensor]:
        prompts, replies = examples
        log_probs = model.log_probs(model.encode(prompts), replies)
        unknown = tf.math.count_nonzero(replies.ids == UNKNOWN)
        return [-tf.reduce_sum(log_probs), tf.reduce_sum(replies.lengths), unknown]

    totals = summing(measure, batches)

    def run() -> dict[str, Any]:
        nats, tokens, unknown = map(float, totals())
        loss = nats / tokens
        # A diverged model's loss can be finite and its exponential not.
        return {
            "loss": loss,
            "perplexity": math.exp(min(loss, 700)),
            "unknown_share": unknown / tokens,
        }

    return run


def act_losses(logits: tf.Tensor, acts: tf.Tensor) -> tf.Tensor:
    """The [N] cross-entropies, which are 0 for rows that are UNSCORED."""
    return -tf.reduce_sum(tf.nn.log_softmax(logits) * tf.one_hot(acts, logits.shape[1]), axis=1)


def accuracy_meter(model: ActClassifier, batches: tf.data.Dataset) -> Callable[[], dict[str, Any]]:
    """The confusion matrix has a row for each true act and a column for each predicted one."""

    def confusion(logits: tf.Tensor, acts: tf.Tensor) -> tf.Tensor:
        scored = acts != UNSCORED
        return tf.math.confusion_matrix(acts[scored], tf.argmax(logits[scored], 1), logits.shape[1])

    def measure(examples: ActExamples) -> list[tf.Tensor]:
        vectors, acts = model.vectors(examples.utterances), examples.acts
        informed = model.logits_in_conversation(vectors, examples.earlier, examples.speakers)
        nats = tf.reduce_sum(act_losses(informed, acts))
        return [nats, confusion(model.logits(vectors), acts), confusion(informed, acts)]

    totals = summing(measure, batches)

    def run() -> dict[str, Any]:
        nats, alone, informed = totals()
        figures = {"loss": float(nats / alone.sum())} | _from_confusion(alone)
        if model.config.history:
            figures |= {f"conversation_{k}": v for k, v in _from_confusion(informed).items()}
        return figures

    return run


def _from_confusion(confusion: np.ndarray) -> dict[str, Any]:
    counts, correct = confusion.sum(axis=1), confusion.diagonal()
    return {
        "accuracy": float(correct.sum() / counts.sum()),
        "mean_recall": float(np.mean(correct[counts > 0] / counts[counts > 0])),
        "confusion": confusion.astype(int).tolist(),
    }
