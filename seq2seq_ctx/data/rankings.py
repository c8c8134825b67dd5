"""From conversations to the examples that the ranker trains on."""

import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.data.batching import Batcher, Chunk, split_evenly
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.data.pipeline import DescribeNumbered, chunk_size, reply_places
from seq2seq_ctx.examples import RankExamples
from seq2seq_ctx.text.rows import chosen_rows
from seq2seq_ctx.text.window import context_window, window_vectors


def rank_batcher(
    dialogues: Dialogues, describe: DescribeNumbered, config: ModelConfig, width: int, size: int
) -> Batcher:
    """Batches `size` replies in reading order. `width` is that of a sentence vector.

    So a reply's wrong answers include the other turns of its own conversation. They are on its
    topic, and they teach the ranker that the topic is not enough.
    """

    def make_chunk(items: tf.Tensor, seed: tf.Tensor | None) -> Chunk:
        conversations = dialogues.take(items)
        described = describe(items, conversations)
        vectors = (described[:, :-1] if config.steering else described)[:, -width:]
        replies, owners = reply_places(conversations, dialogues.learned(items))
        first = tf.gather(conversations.row_starts(), owners)
        window = context_window(first, replies - 1, config.ranker.window)
        examples = RankExamples(window_vectors(vectors, window), tf.gather(vectors, replies))
        ones = tf.ones_like(replies, tf.int32)
        return Chunk(examples, split_evenly(tf.range(tf.size(ones)), ones, size), ones)

    widths = RankExamples(0, 0)
    return Batcher(dialogues.size, chunk_size(dialogues), make_chunk, chosen_rows, widths)
