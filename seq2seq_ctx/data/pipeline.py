"""From conversations to the examples that the reply model trains on."""

import functools
import math
from collections.abc import Callable

import tensorflow as tf

from seq2seq_ctx.config.schema import Config, ModelConfig
from seq2seq_ctx.data.batching import Batcher, Chunk, order_by_length, split_evenly
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.examples import ANY_ACT, Prompt, ReplyExamples, Sequences, WindowWords
from seq2seq_ctx.text.featurizer import Featurizer, with_unknown_words
from seq2seq_ctx.text.rows import blanked, chosen_rows
from seq2seq_ctx.text.sequences import PackedTurns

_CHUNK_CONVERSATIONS, _CHUNK_TURNS = 6000, 25_000
_EVALUATION_TOKENS = 2000
_WIDEST = 128  # tokens to which a fixed shape is padded in any case


# From some conversations' numbers, and their turns, to what `reply_examples` needs of `describe`.
DescribeNumbered = Callable[[tf.Tensor, tf.RaggedTensor], tf.Tensor]


def reply_batcher(
    dialogues: Dialogues,
    featurizer: Featurizer,
    describe: DescribeNumbered,
    config: Config,
    shuffle: bool = True,
) -> Batcher:
    """Batches each turn of the learned side as the reply to the turns before it."""
    params = config.params

    def make_chunk(items: tf.Tensor, seed: tf.Tensor | None) -> Chunk:
        prompts, replies = reply_examples(
            dialogues.drawn(items, seed),
            featurizer,
            functools.partial(describe, items),
            steered=params.steering and seed is not None,
            learned=dialogues.learned(items),
        )
        if seed is None:
            batches = by_length(prompts, replies, replies.lengths, _EVALUATION_TOKENS)
        else:
            draws = tf.random.stateless_uniform(tf.shape(replies.lengths), seed)
            shown = draws >= 1 - params.steering_share
            prompts = prompts._replace(act=tf.where(shown, prompts.act, ANY_ACT))
            copies = tf.reduce_any(replies.ids >= featurizer.vocabulary.size, axis=1)
            prompts = blanked(prompts, (draws < params.blank_prompt_share) & ~copies)
            batches = _training_batches(prompts, replies, config, shuffle)
        return Chunk(ReplyExamples(prompts, replies), batches, replies.lengths)

    source, reply, window = (
        min(limit, _WIDEST)
        for limit in (params.source_max_len, params.target_max_len, params.copy_max_len)
    )
    copied = Sequences(window if params.copy_window else 0, 0)
    widths = ReplyExamples(
        Prompt(Sequences(source, 0), 0, WindowWords(copied, copied), 0),
        Sequences(math.ceil(reply / 4), 0),
    )
    return Batcher(dialogues.size, chunk_size(dialogues), make_chunk, chosen_rows, widths, shuffle)


def chunk_size(dialogues: Dialogues) -> int:
    return min(_CHUNK_CONVERSATIONS, 1 + _CHUNK_TURNS * dialogues.size // dialogues.turns)


def context_part(described: tf.Tensor, config: ModelConfig) -> tf.Tensor:
    """Leaves out of [N, width] descriptions the act, and any vector that only a ranker reads."""
    vectors = described[:, :-1] if config.steering else described
    return vectors if config.use_context else vectors[:, :0]


def _training_batches(
    prompts: Prompt, replies: Sequences, config: Config, shuffle: bool
) -> tf.RaggedTensor:
    costs = tf.ones_like(replies.lengths) if config.batch_size else replies.lengths
    budget = (config.batch_size or config.batch_tokens) * config.accumulation_steps
    if shuffle and not config.buckets:
        return by_length(prompts, replies, costs, budget)
    bounds = tf.constant(sorted(config.buckets) or [0])
    buckets = tf.searchsorted(bounds, prompts.source.lengths, side="right")
    order = tf.argsort(buckets, stable=True)
    return split_evenly(order, tf.gather(costs, order), budget, tf.gather(buckets, order))


def by_length(
    prompts: Prompt, replies: Sequences, costs: tf.Tensor, budget: int
) -> tf.RaggedTensor:
    """[batches, rows] numbers of examples of like lengths, whose costs come to about `budget`."""
    order = order_by_length(prompts.source.lengths, replies.lengths)
    return split_evenly(order, tf.gather(costs, order), budget)


def reply_places(
    conversations: tf.RaggedTensor, learned: tf.Tensor | None
) -> tuple[tf.Tensor, tf.Tensor]:
    """The places, among all N turns, of the replies that are [N] `learned`; and whose they are."""
    replies = tf.ragged.range(conversations.row_starts() + 1, conversations.row_limits())
    places, owners = replies.values, replies.value_rowids()
    if learned is None:
        return places, owners
    return places[tf.gather(learned, places)], owners[tf.gather(learned, places)]


def reply_examples(
    conversations: tf.RaggedTensor,
    featurizer: Featurizer,
    describe: Callable[[tf.RaggedTensor], tf.Tensor],
    steered: bool = False,
    learned: tf.Tensor | None = None,
) -> ReplyExamples:
    """The pairs of [conversations, turns] texts, in reading order, whose reply is `learned`.

    `describe` gives each turn's context vector and then, for a model that steers, its act. It is
    asked once for each turn, however many windows hold it. Only a `steered` prompt is told its
    reply's act. A conversation's last turn is described only then, or for the sake of a ranker.
    """
    source, target = featurizer.source_vocabulary, featurizer.vocabulary
    places = conversations.with_values(tf.range(tf.size(conversations.values)))
    read = places if steered or featurizer.config.ranker.enabled else places[:, :-1]
    replying, owners = reply_places(conversations, learned)
    first = tf.gather(read.row_starts(), owners)
    answered = first + replying - tf.gather(places.row_starts(), owners) - 1
    described = describe(read.with_values(tf.gather(conversations.values, read.values)))
    vectors = context_part(described, featurizer.config)
    every_turn = source.tokens(conversations.values)
    tokens = tf.gather(every_turn, read.values)
    texts = tf.gather(conversations.values, read.values)
    prompts, unknown = featurizer.prompts(texts, tokens, vectors, first, answered)
    if steered:
        prompts = prompts._replace(act=tf.cast(tf.gather(described[:, -1], answered + 1), tf.int32))
    # A vocabulary of whole words holds the rare ones too, and copying is learned from those.
    if unknown is not None and target.spells_words:
        ids = unknown.encode(tf.gather(conversations.values, replying))
        targets = PackedTurns(ids).targets(featurizer.target_limit)
        return ReplyExamples(with_unknown_words(prompts, unknown), targets)
    if target is source:
        replies = tf.gather(every_turn, replying)
    else:
        replies = target.tokens(tf.gather(conversations.values, replying))
    return ReplyExamples(prompts, featurizer.replies(replies, featurizer.target_limit))
