"""What a reply may not say, and what it is encouraged to say."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.adjustments import NEVER, Adjustments
from seq2seq_ctx.decoding.blocklist import blocked_ids, blocked_phrases
from seq2seq_ctx.text.vocabulary import END, FIRST_WORD, START, UNKNOWN, Vocabulary

# A word this frequent, or more, says nothing about the topic.
_COMMON_WORD = 2e-3
_OUT_OF_REACH = 40.0  # nats; finite, so that it can be given back for the words of the prompt


class Conversation(NamedTuple):
    """Ids padded with END, with one row for each hypothesis."""

    prompt: tf.Tensor  # [N, S], the turn being answered
    own_replies: tf.Tensor  # [N, R], the speaker's earlier turns, each closed by END


class Constraints:
    def __init__(self, decoding: Decoding, vocabulary: Vocabulary) -> None:
        """Reads the vocabulary, so it must be made outside any graph."""
        self._decoding = decoding
        rarity = np.maximum(math.log(_COMMON_WORD) - vocabulary.log_frequencies(), 0)
        rarity[:FIRST_WORD] = 0
        self._by_word = decoding.rarity_weight * rarity
        self._in_prompt = decoding.topic_weight * rarity
        if decoding.common_words:
            self._by_word[decoding.common_words :] = -_OUT_OF_REACH
            self._in_prompt[decoding.common_words :] += _OUT_OF_REACH
        self._by_word[[START, UNKNOWN]] = NEVER
        if decoding.block_profanity:
            self._by_word[blocked_ids(vocabulary)] = NEVER
        phrases = blocked_phrases(decoding.blocked_words, vocabulary)
        self._by_word[[phrase[0] for phrase in phrases if len(phrase) == 1]] = NEVER
        self._phrases = [phrase for phrase in phrases if len(phrase) > 1]

    def adjustments(self, so_far: tf.Tensor, conversation: Conversation) -> Adjustments:
        """For the token that follows the [N, T] ids written so far."""
        decoding, (prompt, own_replies) = self._decoding, conversation
        ends = tf.fill([tf.shape(so_far)[0], 1], END)
        rules = [(ends, tf.where(tf.shape(so_far)[1] < decoding.min_length, NEVER, 0.0))]
        if decoding.block_ngrams:
            rules.append((so_far, NEVER * _continues(so_far, so_far, decoding.block_ngrams)))
        if decoding.block_own_ngrams:
            reused = _continues(own_replies, so_far, decoding.block_own_ngrams)
            rules.append((own_replies, NEVER * reused))
        if decoding.repeat_penalty:
            rules.append((so_far, -float(decoding.repeat_penalty)))
        if self._in_prompt.any():
            bonus = tf.gather(self._in_prompt, prompt)
            rules.append((prompt, tf.where(_fresh(prompt, so_far), bonus, 0.0)))
        for size in {len(phrase) for phrase in self._phrases}:
            phrases = tf.constant([phrase for phrase in self._phrases if len(phrase) == size])
            recent = _padded(so_far, size - 1)[:, None, 1 - size :]
            begun = tf.reduce_all(recent == phrases[:, :-1], axis=-1)
            rules.append((tf.zeros_like(ends) + phrases[:, -1], tf.where(begun, NEVER, 0.0)))
        return Adjustments(
            self._by_word,
            tf.concat([ids for ids, _ in rules], axis=1),
            tf.concat([tf.broadcast_to(amount, tf.shape(ids)) for ids, amount in rules], axis=1),
        )


def _padded(ids: tf.Tensor, count: int, filler: int = -1) -> tf.Tensor:
    """Puts END before [N, L] ids, and `count` fillers before that."""
    opened = tf.pad(ids, [[0, 0], [1, 0]], constant_values=END)
    return tf.pad(opened, [[0, 0], [count, 0]], constant_values=filler)


def _continues(text: tf.Tensor, so_far: tf.Tensor, size: int) -> tf.Tensor:
    """1 at each of the [N, L] ids of `text` that, written next, would repeat its `size`-gram.

    Both are read as if END came before them, so an opening matches an opening.
    """
    before, recent = _padded(text, size, filler=-2), _padded(so_far, size)
    matches = tf.ones_like(text, tf.bool)
    for back in range(1, size):
        matches &= before[:, size + 1 - back : -back] == recent[:, -back, None]
    return tf.cast(matches, tf.float32)


def _fresh(prompt: tf.Tensor, so_far: tf.Tensor) -> tf.Tensor:
    """Marks the first use of each [N, S] prompt word that the reply has not used yet."""
    places = tf.range(tf.shape(prompt)[1])
    again = (prompt[:, :, None] == prompt[:, None, :]) & (places[None, :] < places[:, None])
    used = prompt[:, :, None] == so_far[:, None, :]
    return ~(tf.reduce_any(again, axis=-1) | tf.reduce_any(used, axis=-1))
