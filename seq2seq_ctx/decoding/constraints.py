"""What a reply may not say, and what it is encouraged to say."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.adjustments import NEVER, Adjustments
from seq2seq_ctx.decoding.blocklist import blocked_phrases, profanity_pattern
from seq2seq_ctx.examples import END, FIRST_WORD, START, UNKNOWN
from seq2seq_ctx.text.normalize import TOO_LONG, fold_case
from seq2seq_ctx.text.vocabulary import Vocabulary

# A word this frequent, or more, says nothing about the topic.
_COMMON_WORD = 2e-3
_OUT_OF_REACH = 40.0  # nats; finite, so that it can be given back for the words of the prompt


class Said(NamedTuple):
    """What the conversation holds so far: ids padded with END, with one row for each hypothesis."""

    words: tf.Tensor  # [N, S], of the turn being answered, or of all that may be copied from
    bonuses: tf.Tensor  # [N, S], from `Constraints.bonuses`
    own_replies: tf.Tensor  # [N, R], the speaker's earlier turns, each closed by END
    steered: tf.Tensor  # [N], True where an act was asked for


class Constraints:
    def __init__(
        self, decoding: Decoding, vocabulary: Vocabulary, outside: range = range(0)
    ) -> None:
        """Reads the vocabulary, so it must be made outside any graph."""
        self._decoding, self._copying = decoding, bool(outside)
        rarity = np.maximum(math.log(_COMMON_WORD) - vocabulary.log_frequencies(), 0)
        rarity[:FIRST_WORD] = 0
        rarity = np.pad(rarity, (0, len(outside)), mode="edge")
        self._by_word = decoding.rarity_weight * rarity
        self._rarity = rarity
        if decoding.common_words:
            self._by_word[decoding.common_words :] = -_OUT_OF_REACH
        phrases, patterns = blocked_phrases(decoding.blocked_words, vocabulary)
        if decoding.block_profanity:
            patterns.append(profanity_pattern())
        self._pattern = "|".join([TOO_LONG, *patterns])
        listed = self.blocks(tf.constant([word.spelling for word in vocabulary.words], tf.string))
        unwritten = [START] if decoding.allow_unknown else [START, UNKNOWN]
        self._by_word[[*unwritten, *(np.flatnonzero(listed) + FIRST_WORD)]] = NEVER
        self._by_word[[phrase[0] for phrase in phrases if len(phrase) == 1]] = NEVER
        self._phrases = [phrase for phrase in phrases if len(phrase) > 1]

    def blocks(self, tokens: tf.Tensor) -> tf.Tensor:
        """Marks the tokens that are profane, too long, or unknown words of a blocked text."""
        return tf.strings.regex_full_match(fold_case(tokens), self._pattern)

    def bonuses(self, words: tf.Tensor, ages: tf.Tensor, blocked: tf.Tensor) -> tf.Tensor:
        """What a reply gains by first using each of the conversation's [B, S] words.

        `ages` is 1 in the turn being answered and 2 in the one before. Of a word that comes twice,
        only the later counts.
        """
        weights = tf.where(ages % 2 == 0, -float(self._decoding.own_word_penalty), 0.0)
        weights = tf.where(ages == 1, float(self._decoding.topic_weight), weights)
        bonuses = weights * tf.gather(self._rarity, words)
        if self._decoding.common_words:
            bonuses += tf.where(words >= self._decoding.common_words, _OUT_OF_REACH, 0.0)
        places = tf.range(tf.shape(words)[1])
        again = (words[:, :, None] == words[:, None, :]) & (places[None, :] > places[:, None])
        return tf.where(blocked, NEVER, tf.where(tf.reduce_any(again, axis=-1), 0.0, bonuses))

    def adjustments(self, so_far: tf.Tensor, said: Said) -> Adjustments:
        """For the token that follows the [N, T] ids written so far."""
        decoding, (words, bonuses, own_replies, steered) = self._decoding, said
        ends = tf.fill([tf.shape(so_far)[0], 1], END)
        # An acceptance or a rejection may need no more than a word.
        shortest = tf.where(steered, min(decoding.min_length, 1), decoding.min_length)[:, None]
        rules = [(ends, tf.where(tf.shape(so_far)[1] < shortest, NEVER, 0.0))]
        if decoding.block_ngrams:
            rules.append((so_far, NEVER * _continues(so_far, so_far, decoding.block_ngrams)))
        if decoding.block_own_ngrams:
            reused = _continues(own_replies, so_far, decoding.block_own_ngrams)
            rules.append((own_replies, NEVER * reused))
        if decoding.repeat_penalty:
            rules.append((so_far, -float(decoding.repeat_penalty)))
        if decoding.echo_penalty:
            lifted = _continues(words, so_far, 2) * tf.cast(words != END, tf.float32)
            rules.append((words, -decoding.echo_penalty * lifted))
        if decoding.topic_weight or decoding.common_words or self._copying:
            used = tf.reduce_any(words[:, :, None] == so_far[:, None, :], axis=-1)
            rules.append((words, tf.where(used, tf.minimum(bonuses, 0.0), bonuses)))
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
