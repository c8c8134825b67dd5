"""Choosing and blanking the rows of a batch, in TensorFlow ops."""

from typing import Any

import tensorflow as tf

from seq2seq_ctx.examples import ANY_ACT, END, Prompt, Sequences, WindowWords


def real_places(sequences: Sequences) -> tf.Tensor:
    """[B, L], False on padding."""
    return tf.sequence_mask(sequences.lengths, tf.shape(sequences.ids)[1])


def chosen_rows(batch: Any, rows: tf.Tensor) -> Any:
    """Of any tuple in `examples`. Sequences are padded only as far as the longest chosen."""
    if isinstance(batch, Sequences):
        lengths = tf.gather(batch.lengths, rows)
        return Sequences(tf.gather(batch.ids, rows)[:, : tf.reduce_max(lengths)], lengths)
    if isinstance(batch, tuple):
        return type(batch)(*(chosen_rows(field, rows) for field in batch))
    return tf.gather(batch, rows)


def blanked(prompts: Prompt, rows: tf.Tensor) -> Prompt:
    """Tells the model nothing about the [B] rows marked: their sequences keep a lone END."""

    def emptied(sequences: Sequences) -> Sequences:
        lengths = tf.where(rows, tf.minimum(sequences.lengths, 1), sequences.lengths)
        return Sequences(tf.where(rows[:, None], END, sequences.ids), lengths)

    return Prompt(
        emptied(prompts.source),
        tf.where(rows[:, None], 0.0, prompts.context),
        WindowWords(*map(emptied, prompts.window)),
        tf.where(rows, ANY_ACT, prompts.act),
    )
