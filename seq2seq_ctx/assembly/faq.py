"""An index of approved answers, with all that it needs to read a question."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.assembly.contexts import Sentences
from seq2seq_ctx.models.answers import AnswerIndex
from seq2seq_ctx.text import spelling

_SPELLING_SHARE = 0.12  # of a cosine; the rest is meaning


class Faq(NamedTuple):
    model: AnswerIndex
    sentences: Sentences
    answers: Sequence[str]
    threshold: float = 0.0  # the one that was set from the data

    @classmethod
    def empty(cls, sentences: Sentences, questions: int, answers: Sequence[str]) -> "Faq":
        width = sentences.model.width + spelling.WIDTH
        return cls(AnswerIndex(questions, width, spelling.BUCKETS), sentences, answers)

    def vectors(self, texts: tf.Tensor) -> tf.Tensor:
        """[N, width] of length 1: what each text means, and then how it is spelled."""
        meanings = self.sentences.vectors(texts) * (1 - _SPELLING_SHARE) ** 0.5
        if self.sentences.featurize.english:  # to which all texts of another script look alike
            meanings *= spelling.latin_share(texts)[:, None]
        spellings = spelling.spelling_vectors(texts, self.model.rarities) * _SPELLING_SHARE**0.5
        return tf.math.l2_normalize(tf.concat([meanings, spellings], axis=1), axis=1)
