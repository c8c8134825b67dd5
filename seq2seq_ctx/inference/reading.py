"""From the text of B dialogues to what the model, and the rules of search, know of them."""

from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.corpora.dialogue import act_names
from seq2seq_ctx.decoding.constraints import Constraints, Said
from seq2seq_ctx.examples import ANY_ACT, Prompt
from seq2seq_ctx.layers import pointer
from seq2seq_ctx.text.featurizer import as_written
from seq2seq_ctx.text.history import History
from seq2seq_ctx.text.sequences import PackedTurns
from seq2seq_ctx.text.unknown_words import UnknownWords
from seq2seq_ctx.text.window import context_window

_OWN_TURNS, _OWN_TOKENS = 16, 400  # how far back a speaker remembers its own replies


class Reading(NamedTuple):
    prompts: Prompt
    recent: History
    tokens: tf.RaggedTensor  # of the recent turns
    unknown: UnknownWords | None  # if the model copies


def read(generator: Generator, history: History, act: tf.Tensor | None = None) -> Reading:
    """`act` holds the [B] names of the acts that are asked for."""
    _, featurizer, contexts, _ = generator
    config = generator.config
    recent = texts, first, last = history.recent(max(config.window, config.copy_window))
    tokens = featurizer.source_vocabulary.tokens(texts)
    if config.use_context:
        vectors = contexts.vectors(contexts.featurize(texts))
    else:
        vectors = tf.zeros([tf.size(texts), 0])
    prompts = featurizer.prompts(tokens, vectors, first, last)
    if act is not None:
        places = act_names(contexts.labels)
        numbers = tf.where(act[:, None] == list(places), list(places.values()), ANY_ACT)
        prompts = prompts._replace(act=tf.reduce_max(numbers, axis=1))
    if not config.copy_window:
        return Reading(prompts, recent, tokens, None)
    written = as_written(tokens, lambda turns: featurizer.windows(turns, first, last))
    unknown = UnknownWords(written, generator.vocabulary.size)
    window = prompts.window._replace(words=unknown.named(prompts.window.words, written))
    return Reading(prompts._replace(window=window), recent, tokens, unknown)


def said_so_far(
    generator: Generator,
    history: History,
    reading: Reading,
    decoding: Decoding,
    constraints: Constraints,
) -> Said:
    prompts, recent, tokens, unknown = reading

    def last_ids(tokens: tf.RaggedTensor, history: History, turns: int, most: int) -> tf.Tensor:
        window = context_window(history.first, history.last, turns)
        return PackedTurns(generator.vocabulary.encode(tokens)).joined(window, most).ids

    if unknown is not None:
        words, ages = prompts.window.words.ids, pointer.ages(prompts.window)
        blocked = constraints.blocks(unknown.written)
    else:
        words = last_ids(tokens, recent, 1, generator.config.source_max_len)
        ages, blocked = tf.ones_like(words), tf.zeros_like(words, tf.bool)
    own_replies = words
    if decoding.block_own_ngrams:  # otherwise nothing reads them
        own = history.own(_OWN_TURNS)
        own_replies = last_ids(generator.vocabulary.tokens(own.texts), own, _OWN_TURNS, _OWN_TOKENS)
    rows = tf.range(tf.size(prompts.act) * decoding.width) // decoding.width
    fields = (words, constraints.bonuses(words, ages, blocked), own_replies, prompts.act != ANY_ACT)
    return Said(*(tf.gather(field, rows) for field in fields))
