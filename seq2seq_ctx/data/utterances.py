"""From labelled conversations to the examples that the classifier trains on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.config.network import ClassifierConfig
from seq2seq_ctx.data.batching import Batcher, Chunk, split_evenly
from seq2seq_ctx.data.dialogues import Conversations
from seq2seq_ctx.text.normalize import tokenize
from seq2seq_ctx.text.sequences import Sequences

_CHUNK_UTTERANCES = 20_000
_RUN = 16  # utterances that stay together, for a classifier that reads the earlier ones


class ActExamples(NamedTuple):
    utterances: Sequences
    acts: tf.Tensor  # [B, labels], one-hot; zeros for a row that is only history
    earlier: tf.Tensor  # [B], how many of the rows before are of the same conversation
    speakers: tf.Tensor  # [B]


def label_ids(names: tf.Tensor, labels: Sequence[str]) -> tf.Tensor:
    return tf.argmax(names[:, None] == tf.constant(labels), axis=1, output_type=tf.int32)


def act_batcher(
    split: Conversations,
    labels: Sequence[str],
    featurize: Callable[[tf.RaggedTensor], Sequences],
    config: ClassifierConfig,
    batch_size: int,
) -> Batcher:
    """Batches runs of utterances, each led in by `history` more. The CNN skips padding."""
    turns, history = split.turns.with_row_splits_dtype(tf.int32), config.history
    ids, run = label_ids(split.acts.values, labels), _RUN if history else 1
    speakers = tf.unique(split.speakers.values).idx
    starts = tf.ragged.range(turns.row_starts(), turns.row_limits(), run)
    owners, starts = starts.value_rowids(), starts.values
    lead_ins = tf.maximum(starts - history, tf.gather(turns.row_starts(), owners))
    stops = tf.minimum(starts + run, tf.gather(turns.row_limits(), owners))

    def make_chunk(runs: tf.Tensor, seed: tf.Tensor | None) -> Chunk:
        lead_in, start, stop = (tf.gather(bounds, runs) for bounds in (lead_ins, starts, stops))
        places = tf.ragged.range(lead_in, stop)
        flat, owner = places.values, places.value_rowids()
        examples = ActExamples(
            featurize(tokenize(tf.gather(turns.values, flat))),
            tf.where(flat >= tf.gather(start, owner), tf.gather(ids, flat), -1),
            flat - tf.gather(lead_in, owner),
            tf.gather(speakers, flat),
        )
        rows = places.with_values(tf.range(tf.size(flat)))
        batches = split_evenly(tf.range(tf.size(runs)), stop - start, batch_size)
        return Chunk((examples, rows), batches, stop - start)

    def take(chunk: tuple[ActExamples, tf.RaggedTensor], runs: tf.Tensor) -> ActExamples:
        (utterances, *columns), rows = chunk[0], tf.gather(chunk[1], runs).values
        acts, earlier, speakers = (tf.gather(column, rows) for column in columns)
        return ActExamples(utterances.take(rows), tf.one_hot(acts, len(labels)), earlier, speakers)

    widths = ActExamples(Sequences(config.max_seq_len, 0), 0, 0, 0)
    return Batcher(len(starts), _CHUNK_UTTERANCES // run, make_chunk, take, widths)
