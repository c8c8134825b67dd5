"""Chooses among approved answers, by the stored questions that a new one is like.

The nearest question alone is often a near miss. So the new question is written as a weighted sum
of its neighbours, by kernel ridge regression, and each answer gets the weights of its questions.
Nothing is trained, so an edit takes effect at once.

Axes: B batch, N stored questions, K neighbours, D width.
"""

from typing import Any, NamedTuple

from keras import ops

from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import Model, serializable
from seq2seq_ctx.layers.basic import take_rows

DECLINE = -1  # the answer of a question that must get none

_NEIGHBOURS = 64
_SHARPNESS, _RIDGE = 2.0, 0.1
_SAME = 0.9999  # cosine of two spellings of one question


class Choices(NamedTuple):
    """Best first. An answer comes once, and the places left over have a confidence of -1."""

    answers: Tensor  # [B, K]
    confidences: Tensor  # [B, K], from 0 to 1


@serializable
class AnswerIndex(Model):
    def __init__(self, questions: int, width: int, buckets: int, **kwargs: Any) -> None:
        super().__init__(**{"name": "answers"} | kwargs)
        fixed = {"initializer": "zeros", "trainable": False}
        self.questions = self.add_weight((questions, width), name="questions", **fixed)
        self.answers = self.add_weight((questions,), dtype="int32", name="answers", **fixed)
        self.rarities = self.add_weight((buckets,), name="rarities", **fixed)  # of runs of letters
        self.built = True

    def call(self, asked: Tensor, stored: bool = False) -> Choices:
        """Takes [B, D] vectors of length 1. A `stored` question is answered as if it were not."""
        cosines = ops.einsum("bd,nd->bn", asked, self.questions)
        count = min(_NEIGHBOURS, self.questions.shape[0])
        cosines, nearest = ops.top_k(cosines, count)
        if stored:
            cosines, nearest, count = cosines[:, 1:], nearest[:, 1:], count - 1
        neighbours, answers = take_rows(self.questions, nearest), take_rows(self.answers, nearest)
        among = _kernel(ops.einsum("bkd,bld->bkl", neighbours, neighbours))
        ridge = _RIDGE * ops.eye(count)
        weights = ops.solve(among + ridge, _kernel(cosines)[..., None])  # [B, K, 1]

        alike = ops.cast(ops.equal(answers[:, :, None], answers[:, None]), "float32")  # [B, K, K]
        confidences = ops.clip((alike @ weights)[..., 0], 0, _SAME)
        is_same = ops.equal(ops.arange(count), 0) & (cosines > _SAME)
        confidences = ops.where(is_same, 1.0, confidences)
        repeated = ops.sum(ops.tril(alike), axis=2) > 1
        confidences, order = ops.top_k(ops.where(repeated, -1.0, confidences), count)
        return Choices(ops.take_along_axis(answers, order, axis=1), confidences)


def _kernel(cosines: Tensor) -> Tensor:
    return ops.exp(_SHARPNESS * (cosines - 1))
