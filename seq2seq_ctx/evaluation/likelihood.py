"""How probable a model finds held-out replies, and how well it tags held-out utterances."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from seq2seq_ctx.examples import UNKNOWN, ActExamples, ReplyExamples, Tensor
from seq2seq_ctx.layers.dropout import NO_DROPOUT
from seq2seq_ctx.models.css import CSS, ActClassifier


class Meter(NamedTuple):
    measure: Callable[[Any], list[Tensor]]  # of one batch
    figures: Callable[..., dict[str, Any]]  # from the sums of those over all batches


def perplexity_meter(model: CSS) -> Meter:
    """Perplexity is per reply token, END and unknown words included."""

    def measure(examples: ReplyExamples) -> list[Tensor]:
        ids, lengths = examples.replies
        counted = (-model(examples), lengths, ops.equal(ids, UNKNOWN))
        return [ops.sum(ops.cast(each, "float32")) for each in counted]

    def figures(nats: float, tokens: float, unknown: float) -> dict[str, Any]:
        loss = float(nats / tokens)
        # A diverged model's loss can be finite and its exponential not.
        perplexity = math.exp(min(loss, 700))
        return {"loss": loss, "perplexity": perplexity, "unknown_share": float(unknown / tokens)}

    return Meter(measure, figures)


def act_loss(logits: Tensor, acts: Tensor) -> Tensor:
    """The summed cross-entropy of [N, labels] logits against one-hot, or all-zero, `acts`."""
    return -ops.sum(ops.log_softmax(logits) * acts)


def accuracy_meter(model: ActClassifier) -> Meter:
    """The confusion matrix has a row for each true act and a column for each predicted one."""

    def confusion(logits: Tensor, acts: Tensor) -> Tensor:
        predicted = ops.one_hot(ops.argmax(logits, axis=1), logits.shape[1], dtype="float32")
        return ops.matmul(ops.transpose(acts), predicted)

    def measure(examples: ActExamples) -> list[Tensor]:
        utterances, acts = examples
        heads = model.heads(model.vectors(utterances.words), utterances, NO_DROPOUT)
        return [act_loss(heads[-1], acts), confusion(heads[0], acts), confusion(heads[-1], acts)]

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
