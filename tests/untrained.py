"""Small models with random weights, over the words w0, w1 and so on."""

from pathlib import Path

import keras
import tensorflow as tf
from conftest import tiny_config

from seq2seq_ctx.assembly.contexts import Contexts, Tagger
from seq2seq_ctx.assembly.describing import Describer
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.assembly.published import sentence_encoder
from seq2seq_ctx.corpora.dialogue import ACTS
from seq2seq_ctx.data.pipeline import reply_examples
from seq2seq_ctx.data.runs import transcribed_runs
from seq2seq_ctx.storage import pretrained
from seq2seq_ctx.text.vocabulary import Vocabulary, Word


def numbered_words(count):
    return Vocabulary([Word(f"w{index}", count - index) for index in range(count)])


def generator_for(config, words=200):
    keras.utils.set_random_seed(0)
    vocabulary = numbered_words(words)
    tagger = Tagger.untrained(config.classifier, vocabulary, ACTS)
    sentences = None
    if config.sentence_encoder:
        with pretrained.opened(Path(config.sentence_encoder)) as files:
            sentences = sentence_encoder(files)
    contexts = Contexts(config, [tagger], sentences=sentences)
    if not config.pretrained:
        return Generator.untrained(contexts, vocabulary)
    with pretrained.opened(Path(config.pretrained)) as files:
        return Generator.from_published(contexts, files)


def tiny_generator(params=None):
    return generator_for(tiny_config(params).params)


def some_examples(generator):
    turns = tf.ragged.constant([["w1 w2 w3", "w50", "w160 w1 w2"]])
    describe = Describer(generator.contexts).eagerly
    if generator.config.pretrained:
        return transcribed_runs(turns, generator.featurizer, describe(turns), turns.values != "")[0]
    return reply_examples(turns, generator.featurizer, describe, generator.config.steering)
