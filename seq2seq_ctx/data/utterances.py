"""From labelled conversations to the examples that the classifier trains on."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from seq2seq_ctx.config.network import ClassifierConfig
from seq2seq_ctx.data.batching import Batcher, Chunk, split_evenly
from seq2seq_ctx.data.dialogues import Conversations
from seq2seq_ctx.examples import ActExamples, Sequences, Utterances
from seq2seq_ctx.text.rows import chosen_rows

_CHUNK_UTTERANCES = 20_000
_RUN = 16  # utterances that stay together, for a classifier that reads the earlier ones


def label_ids(names: tf.Tensor, labels: Sequence[str]) -> tf.Tensor:
    return tf.argmax(names[:, None] == tf.constant(labels), axis=1, output_type=tf.int32)


def act_batcher(
    split: Conversations,
    labels: Sequence[str],
    featurize: Callable[[tf.Tensor], Sequences],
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
        utterances = Utterances(
            featurize(tf.gather(turns.values, flat)),
            flat - tf.gather(lead_in, owner),
            tf.gather(speakers, flat),
        )
        acts = tf.where(flat >= tf.gather(start, owner), tf.gather(ids, flat), -1)
        examples = ActExamples(utterances, acts)
        rows = places.with_values(tf.range(tf.size(flat)))
        batches = split_evenly(tf.range(tf.size(runs)), stop - start, batch_size)
        return Chunk((examples, rows), batches, stop - start)

    def take(chunk: tuple[ActExamples, tf.RaggedTensor], runs: tf.Tensor) -> ActExamples:
        utterances, acts = chosen_rows(chunk[0], tf.gather(chunk[1], runs).values)
        return ActExamples(utterances, tf.one_hot(acts, len(labels)))

    widths = ActExamples(Utterances(Sequences(config.max_seq_len, 0), 0, 0), 0)
    return Batcher(len(starts), _CHUNK_UTTERANCES // run, make_chunk, take, widths)
