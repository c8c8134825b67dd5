"""From the text of B dialogues to what the model, and the rules of search, know of them."""

from typing import Any, NamedTuple

import tensorflow as tf

from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.corpora.dialogue import act_names
from seq2seq_ctx.decoding.blocklist import BlockList
from seq2seq_ctx.decoding.constraints import Said
from seq2seq_ctx.examples import ANY_ACT, END
from seq2seq_ctx.text.featurizer import with_unknown_words
from seq2seq_ctx.text.history import History
from seq2seq_ctx.text.transcripts import transcribe
from seq2seq_ctx.text.unknown_words import UnknownWords

_TOKEN_BYTES = 16  # seldom passed, so a turn can be cut to this much a token before it is read


class Reading(NamedTuple):
    prompts: Any  # a Prompt, or Transcripts for a pretrained decoder
    act: tf.Tensor  # [B], the label that is asked for, or ANY_ACT
    recent: History
    tokens: tf.RaggedTensor  # of the recent turns
    unknown: UnknownWords | None = None  # if the model copies


def read(generator: Generator, history: History, names: tf.Tensor | None = None) -> Reading:
    """Takes the [B] `names` of the acts that are asked for."""
    config, featurizer = generator.config, generator.featurizer
    act = tf.fill(tf.shape(history.first), ANY_ACT)
    if names is not None:
        places = act_names(generator.contexts.labels)
        numbers = tf.where(names[:, None] == list(places), list(places.values()), ANY_ACT)
        act = tf.reduce_max(numbers, axis=1)
    if config.pretrained:
        return _read_transcripts(generator, history.recent(config.history), act)
    recent = texts, first, last = history.recent(max(config.window, config.copied_turns))
    tokens = featurizer.source_vocabulary.tokens(texts)
    vectors = _vectors(generator, texts)
    prompts, unknown = featurizer.prompts(texts, tokens, vectors, first, last)
    if unknown is not None:
        prompts = with_unknown_words(prompts, unknown)
    return Reading(prompts._replace(act=act), act, recent, tokens, unknown)


def said_so_far(reading: Reading, blocked: BlockList, width: int) -> Said:
    count = tf.size(reading.act)
    if reading.unknown is None:
        words = [tf.fill([count, 1], nothing) for nothing in (END, "", False)]
    else:
        written = reading.unknown.written
        words = [reading.prompts.window.words.ids, written, blocked.holds(written)]
    rows = tf.range(count * width) // width
    return Said(*(tf.gather(field, rows) for field in (*words, reading.act != ANY_ACT)))


def _read_transcripts(generator: Generator, recent: History, act: tf.Tensor) -> Reading:
    """A long turn keeps its end, where any question is."""
    config, vocabulary, (texts, first, last) = generator.config, generator.vocabulary, recent
    limit, sizes = config.source_max_len - 1, tf.strings.length(texts)
    kept = tf.minimum(sizes, limit * _TOKEN_BYTES)
    tokens = vocabulary.tokens(tf.strings.substr(texts, sizes - kept, kept))[:, -limit:]
    turns, vectors = generator.featurizer.replies(tokens), _vectors(generator, texts)
    prompts = transcribe(config, vocabulary, turns, vectors, first, last)
    awaited = tf.range(config.history + 1) == (last - first + 1)[:, None]
    prompts = prompts._replace(acts=tf.where(awaited, act[:, None], ANY_ACT))
    return Reading(prompts, act, recent, tokens)


def _vectors(generator: Generator, texts: tf.Tensor) -> tf.Tensor:
    if not generator.config.use_context:
        return tf.zeros([tf.size(texts), 0])
    return generator.contexts.vectors(generator.contexts.featurize(texts))
