"""What the reply model is told about a conversation, alike in training and in serving."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.examples import ANY_ACT, Prompt, Sequences, WindowWords
from seq2seq_ctx.text.rows import chosen_rows, real_places
from seq2seq_ctx.text.sequences import PackedTurns
from seq2seq_ctx.text.unknown_words import UnknownWords
from seq2seq_ctx.text.vocabulary import Vocabulary
from seq2seq_ctx.text.window import average_context, context_window


class Featurizer(NamedTuple):
    """`first_turn` and `answered_turn` are, for each of B replies, two places among N turns."""

    config: ModelConfig
    vocabulary: Vocabulary  # of replies
    source_vocabulary: Vocabulary

    def prompts(
        self,
        texts: tf.Tensor,
        tokens: tf.RaggedTensor,
        turn_vectors: tf.Tensor,
        first_turn: tf.Tensor,
        answered_turn: tf.Tensor,
    ) -> tuple[Prompt, UnknownWords | None]:
        """Takes [N] turns, their source tokens and their [N, C] context vectors.

        If the model copies, also returns the words of each window that have no id of their own.
        """
        turns = PackedTurns(self.source_vocabulary.encode(tokens))
        lengths = tf.zeros_like(answered_turn, tf.int32)
        words = capitals = Sequences(lengths[:, None][:, :0], lengths)
        unknown = None
        if self.config.copy_window:
            units = self.vocabulary.copyable(texts) if self.vocabulary.spells_words else tokens
            window = context_window(first_turn, answered_turn, self.config.copied_turns)

            def cut(packed: PackedTurns) -> Sequences:
                return packed.joined(window, self.config.copy_max_len)

            marks = tf.cast(tf.strings.regex_full_match(units.values, r" ?\p{Lu}.*"), tf.int32)
            words = cut(PackedTurns(self.vocabulary.encode(units)))
            capitals = cut(PackedTurns(units.with_values(marks)))
            unknown = UnknownWords(words, as_written(units, cut), self.vocabulary)
        prompts = Prompt(
            self.sources(turns, first_turn, answered_turn),
            average_context(
                turn_vectors, context_window(first_turn, answered_turn, self.config.window)
            ),
            WindowWords(words, capitals),
            tf.fill(tf.shape(answered_turn), ANY_ACT),
        )
        return prompts, unknown

    def sources(
        self, turns: PackedTurns, first_turn: tf.Tensor, answered_turn: tf.Tensor
    ) -> Sequences:
        if self.config.verbatim:  # tf-seq2seq keeps a long source's start
            return chosen_rows(turns.targets(self.config.source_max_len), answered_turn)
        size = self.config.window if self.config.join_window else 1
        window = context_window(first_turn, answered_turn, size)
        return turns.joined(window, self.config.source_max_len)

    @property
    def target_limit(self) -> int:
        """Most ids of a reply that are trained on. tf-seq2seq's limit counts START too."""
        return self.config.target_max_len - self.config.verbatim

    def replies(self, tokens: tf.RaggedTensor, max_length: int | None = None) -> Sequences:
        return PackedTurns(self.vocabulary.encode(tokens)).targets(max_length)


def with_unknown_words(prompts: Prompt, unknown: UnknownWords) -> Prompt:
    return prompts._replace(window=prompts.window._replace(words=unknown.named_window()))


def as_written(tokens: tf.RaggedTensor, cut: Callable[[PackedTurns], Sequences]) -> tf.Tensor:
    """Cuts the tokens as their ids were cut, so that unknown words keep their spelling."""
    places = cut(PackedTurns(tokens.with_values(tf.range(1, tf.size(tokens.values) + 1))))
    spellings = tf.concat([["<end>"], tokens.values], axis=0)
    return tf.where(real_places(places), tf.gather(spellings, places.ids), "")
