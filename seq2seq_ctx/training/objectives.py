"""What each model is trained to lower. See docs/extending.md for giving one of your own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from seq2seq_ctx.evaluation.likelihood import act_loss, rank_loss
from seq2seq_ctx.examples import ActExamples, RankExamples, ReplyExamples, Tensor
from seq2seq_ctx.layers.dropout import Dropout
from seq2seq_ctx.models.css import CSS, ActClassifier
from seq2seq_ctx.models.ranker import Ranker

# From a model, a replica's share of a batch and the dropout to the loss, summed over that share.
Objective = Callable[[Any, Any, Dropout], Tensor]


def negative_log_likelihood(model: CSS, examples: ReplyExamples, dropout: Dropout) -> Tensor:
    return -ops.sum(model(examples, dropout=dropout))


def contrastive_loss(model: Ranker, examples: RankExamples, dropout: Dropout) -> Tensor:
    return rank_loss(model(examples, dropout=dropout), examples)


def balanced_act_loss(counts: np.ndarray, class_balance: float) -> Objective:
    """Rare acts are handicapped in training alone, so that the classifier learns to favour them.

    The idea is from Menon et al. 2021. This form is the best trade of accuracy for mean recall.
    """
    handicap = np.log1p(class_balance * (counts + 1).sum() / (counts + 1)).astype(np.float32)

    def loss(model: ActClassifier, examples: ActExamples, dropout: Dropout) -> Tensor:
        vectors = model.vectors(examples.utterances.words)
        alone, *informed = model.heads(vectors, examples.utterances, dropout)
        heads = [alone - handicap, *informed]
        return sum(act_loss(logits, examples.acts) for logits in heads) / len(heads)

    return loss
