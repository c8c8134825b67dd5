"""How probable a model finds held-out replies, and how well it tags held-out utterances."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from seq2seq_ctx.corpora.dialogue import ACTS
from seq2seq_ctx.data.pipeline import ActExamples, ReplyExamples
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


def accuracy_meter(model: ActClassifier, batches: tf.data.Dataset) -> Callable[[], dict[str, Any]]:
    """The confusion matrix has a row for each true act and a column for each predicted one."""

    def measure(examples: ActExamples) -> list[tf.Tensor]:
        logits = model.logits(examples.utterances)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(examples.acts, logits)
        confusion = tf.math.confusion_matrix(examples.acts, tf.argmax(logits, axis=1), len(ACTS))
        return [tf.reduce_sum(losses), confusion]

    totals = summing(measure, batches)

    def run() -> dict[str, Any]:
        nats, confusion = totals()
        counts, correct = confusion.sum(axis=1), confusion.diagonal()
        return {
            "loss": float(nats / counts.sum()),
            "accuracy": float(correct.sum() / counts.sum()),
            "mean_recall": float(np.mean(correct[counts > 0] / counts[counts > 0])),
            "confusion": confusion.astype(int).tolist(),
        }

    return run
