"""Conversations as a pretrained language model reads them, alike in training and in serving.

    A: Hi!
    B: Hello. How are you?
    A:

Each turn is its speaker's letter, START for the colon, its words, and END for the line break.
"""

import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.examples import ANY_ACT, START, Sequences, Transcripts
from seq2seq_ctx.text.vocabulary import Vocabulary
from seq2seq_ctx.text.window import average_context, context_window


def transcribe(
    config: ModelConfig,
    vocabulary: Vocabulary,
    turns: Sequences,
    turn_vectors: tf.Tensor,
    first: tf.Tensor,
    last: tf.Tensor,
    taught: tf.Tensor | None = None,
) -> Transcripts:
    """Writes out B runs of N `turns`, each from its `first` to its `last`. No act is asked for.

    `taught` marks the [B, U] turns to learn. Without it a transcript awaits a reply, and ends with
    the letter of the one who gives it.
    """
    first, last = tf.cast(first, tf.int32), tf.cast(last, tf.int32)
    numbers = tf.range(config.history + 1)  # [U]
    places = tf.minimum(first[:, None] + numbers, last[:, None])  # [B, U]
    spoken = numbers <= (last - first)[:, None]
    sizes = tf.where(spoken, tf.gather(turns.lengths, places), 0)
    marks = tf.zeros_like(sizes) if taught is None else tf.cast(taught, tf.int32)
    learned = tf.reduce_sum(sizes * marks, axis=1)
    sizes = tf.where(spoken, sizes + 2, 0)
    if taught is None:
        sizes = tf.where(numbers == (last - first + 1)[:, None], 1, sizes)

    letters = tf.gather(vocabulary.table.lookup(tf.constant(["A", "B"])), numbers % 2)
    openings = tf.stack([letters + tf.zeros_like(places), tf.fill(tf.shape(places), START)], 2)
    lines = tf.concat([openings, tf.gather(turns.ids, places)], axis=2)  # [B, U, longest turn]
    ids = tf.gather_nd(lines, tf.where(tf.sequence_mask(sizes, tf.shape(lines)[2])))
    lengths = tf.reduce_sum(sizes, axis=1)
    ids = tf.RaggedTensor.from_row_lengths(ids, lengths, validate=False).to_tensor()

    # A turn's context is that of the turns before it. The first, which has none, is not learned.
    answered = tf.reshape(tf.concat([places[:, :1], places[:, :-1]], axis=1), [-1])
    window = context_window(tf.repeat(first, config.history + 1), answered, config.window)
    shape = [tf.size(first), config.history + 1, turn_vectors.shape[1]]
    contexts = tf.reshape(average_context(turn_vectors, window), shape)
    acts = tf.fill(shape[:2], ANY_ACT)
    return Transcripts(Sequences(ids, lengths), learned, marks, contexts, acts)
