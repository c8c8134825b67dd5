"""How probable a model finds held-out replies, and how well it ranks them or tags utterances."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from seq2seq_ctx.examples import (
    UNKNOWN,
    ActExamples,
    RankExamples,
    ReplyExamples,
    Tensor,
    Transcripts,
)
from seq2seq_ctx.layers.dropout import NO_DROPOUT
from seq2seq_ctx.models.chat import ChatModel
from seq2seq_ctx.models.css import CSS, ActClassifier
from seq2seq_ctx.models.ranker import Ranker, real_replies


class Meter(NamedTuple):
    measure: Callable[[Any], list[Tensor]]  # of one batch
    figures: Callable[..., dict[str, Any]]  # from the sums of those over all batches


def perplexity_meter(model: CSS | ChatModel) -> Meter:
    """Perplexity is per reply token, END and unknown words included."""

    def measure(examples: ReplyExamples | Transcripts) -> list[Tensor]:
        if isinstance(examples, Transcripts):
            ids, lengths = examples.words.ids, examples.learned
        else:
            ids, lengths = examples.replies
        counted = (-model(examples), lengths, ops.equal(ids, UNKNOWN))
        return [ops.sum(ops.cast(each, "float32")) for each in counted]

    def figures(nats: float, tokens: float, unknown: float) -> dict[str, Any]:
        loss = float(nats / tokens)
        # A diverged model's loss can be finite and its exponential not.
        perplexity = math.exp(min(loss, 700))
        return {"loss": loss, "perplexity": perplexity, "unknown_share": float(unknown / tokens)}

    return Meter(measure, figures)


def rank_loss(log_probs: Tensor, examples: RankExamples) -> Tensor:
    """Summed over the true replies, which lie on the diagonal of the ranker's [B, B] output."""
    true = ops.sum(log_probs * ops.eye(ops.shape(log_probs)[0]), axis=1)
    return -ops.sum(ops.where(real_replies(examples), true, 0.0))


def rank_meter(model: Ranker) -> Meter:
    """Accuracy is how often the true reply beats all the others in its batch."""

    def measure(examples: RankExamples) -> list[Tensor]:
        log_probs, real = model(examples), real_replies(examples)
        rows = ops.arange(ops.shape(log_probs)[0], dtype="int32")
        won = ops.equal(ops.argmax(log_probs, axis=1), rows) & real
        return [
            rank_loss(log_probs, examples),
            *(ops.sum(ops.cast(x, "float32")) for x in (won, real)),
        ]

    def figures(nats: float, won: float, count: float) -> dict[str, Any]:
        return {"loss": float(nats / count), "accuracy": float(won / count)}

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
