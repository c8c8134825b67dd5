"""What the reply model is told about a conversation, alike in training and in serving."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.text.sequences import Sequences, Turns
from seq2seq_ctx.text.vocabulary import END, Vocabulary
from seq2seq_ctx.text.window import average_context, context_window

ANY_ACT = -1


class WindowWords(NamedTuple):
    """The words that may be copied: recent turns, each closed by END. W is 0 with no copying."""

    words: Sequences  # [B, W]
    capitals: tf.Tensor  # [B, W], 1 where a word was written with a capital

    def take(self, rows: tf.Tensor) -> "WindowWords":
        words = self.words.take(rows)
        return WindowWords(words, tf.gather(self.capitals, rows)[:, : tf.shape(words.ids)[1]])

    def ages(self) -> tf.Tensor:
        """[B, W]: 1 in the turn being answered, 2 in the one before it, and 0 on padding."""
        ends = tf.cast((self.words.ids == END) & self.words.mask(), tf.int32)
        return tf.cumsum(ends, axis=1, reverse=True)


class Prompt(NamedTuple):
    source: Sequences
    context: tf.Tensor  # [B, C]; C is 0 for a baseline
    window: WindowWords
    act: tf.Tensor  # [B], the label that the reply should have, or ANY_ACT

    def take(self, rows: tf.Tensor) -> "Prompt":
        context, act = tf.gather(self.context, rows), tf.gather(self.act, rows)
        return Prompt(self.source.take(rows), context, self.window.take(rows), act)

    def blanked(self, rows: tf.Tensor) -> "Prompt":
        """Tells the model nothing about the [B] rows marked."""
        return Prompt(
            self.source.emptied(rows),
            tf.where(rows[:, None], 0.0, self.context),
            self.window._replace(words=self.window.words.emptied(rows)),
            tf.where(rows, ANY_ACT, self.act),
        )


class Featurizer(NamedTuple):
    """`first_turn` and `answered_turn` are, for each of B replies, two places among N turns."""

    config: ModelConfig
    vocabulary: Vocabulary  # of replies
    source_vocabulary: Vocabulary

    def prompts(
        self,
        tokens: tf.RaggedTensor,
        turn_vectors: tf.Tensor,
        first_turn: tf.Tensor,
        answered_turn: tf.Tensor,
    ) -> Prompt:
        """Takes [N, tokens] turns and their [N, C] context vectors."""
        turns = Turns(self.source_vocabulary.encode(tokens))
        words = self.windows(turns, first_turn, answered_turn)
        capitals = words.ids
        if self.config.copy_window:
            marks = tf.cast(tf.strings.regex_full_match(tokens.values, r"\p{Lu}.*"), tf.int32)
            capitals = self.windows(Turns(tokens.with_values(marks)), first_turn, answered_turn).ids
        window = context_window(first_turn, answered_turn, self.config.window)
        return Prompt(
            self.sources(turns, first_turn, answered_turn),
            average_context(turn_vectors, window),
            WindowWords(words, capitals),
            tf.fill(tf.shape(answered_turn), ANY_ACT),
        )

    def sources(self, turns: Turns, first_turn: tf.Tensor, answered_turn: tf.Tensor) -> Sequences:
        if self.config.verbatim:  # tf-seq2seq keeps a long source's start
            return turns.targets(self.config.source_max_len).take(answered_turn)
        size = self.config.window if self.config.join_window else 1
        window = context_window(first_turn, answered_turn, size)
        return turns.joined(window, self.config.source_max_len)

    def windows(self, turns: Turns, first_turn: tf.Tensor, answered_turn: tf.Tensor) -> Sequences:
        if not self.config.copy_window:
            lengths = tf.zeros_like(answered_turn, tf.int32)
            return Sequences(lengths[:, None][:, :0], lengths)
        window = context_window(first_turn, answered_turn, self.config.copy_window)
        return turns.joined(window, self.config.copy_max_len)

    @property
    def target_limit(self) -> int:
        """Most ids of a reply that are trained on. tf-seq2seq's limit counts START too."""
        return self.config.target_max_len - self.config.verbatim

    def replies(self, tokens: tf.RaggedTensor, max_length: int | None = None) -> Sequences:
        return Turns(self.vocabulary.encode(tokens)).targets(max_length)


def as_written(tokens: tf.RaggedTensor, cut: Callable[[Turns], Sequences]) -> tf.Tensor:
    """Cuts the tokens as their ids were cut, so that unknown words keep their spelling."""
    places = cut(Turns(tokens.with_values(tf.range(1, tf.size(tokens.values) + 1))))
    spellings = tf.concat([["<end>"], tokens.values], axis=0)
    return tf.where(places.mask(), tf.gather(spellings, places.ids), "")
