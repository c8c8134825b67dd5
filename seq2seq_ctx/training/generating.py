"""Trains the reply model in a folder that already has its classifiers."""

import dataclasses

import keras
import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.config.schema import Config, ModelConfig
from seq2seq_ctx.data import corpus
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.decoding.blocklist import profanity_pattern
from seq2seq_ctx.inference.folder import GENERATOR, ModelFolder, reply_vocabulary
from seq2seq_ctx.models.seq2seq import Seq2Seq
from seq2seq_ctx.text.subwords import learn_pieces
from seq2seq_ctx.text.vocabulary import Vocabulary, Word, count_words
from seq2seq_ctx.training import finetuning, guards, tasks
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.progress import Budget
from seq2seq_ctx.training.trainer import Trainer

_WORDS_TO_SPLIT = 200_000  # the commonest words, from which pieces are learned
_LENGTH_SAMPLE = 2000  # conversations


def checked_data(folder: ModelFolder, config: Config) -> dict[str, Dialogues]:
    splits = corpus.load_dialogues(config, ("train", "dev"))
    guards.require_same_data(
        folder, GENERATOR, splits["train"].digest, config.dialogues or config.dialogue_corpus
    )
    return splits


def learn_words(params: ModelConfig, train: Dialogues) -> list[Word]:
    if not params.subwords:
        return count_words(train.texts(), params.vocab_size)
    words = count_words(train.texts(), _WORDS_TO_SPLIT, whole=False)
    return learn_pieces(words, params.vocab_size, keep_whole=profanity_pattern())


def train(
    folder: ModelFolder,
    config: Config,
    splits: dict[str, Dialogues],
    devices: Devices,
) -> None:
    if guards.is_archived(folder, GENERATOR):
        return
    starting, trained = not folder.has_begun(GENERATOR), None
    if starting and config.init_from:
        source = ModelFolder(config.init_from)
        trained = source.load_generator(source.load_encoders())
    if starting:
        guards.record_data(folder, GENERATOR, splits["train"].digest)
        folder.write_words(GENERATOR, _first_words(config.params, splits["train"], trained))
    vocabulary = reply_vocabulary(config.params, folder.read_words(GENERATOR))
    if config.dialogues:
        config = _with_fitting_lengths(config, splits["train"], vocabulary)
    # The classifier is done, so the folder goes on recording the settings that it really had.
    params = dataclasses.replace(config.params, classifier=folder.read_config().params.classifier)
    config = dataclasses.replace(config, params=params)

    with tf.device("CPU"):  # they run in the input pipeline
        encoders = folder.load_encoders(params)
    keras.utils.set_random_seed(config.tf_random_seed)
    with devices.scope():
        model = Seq2Seq(encoders, vocabulary)
    task = tasks.reply_task(model, encoders, splits, config, devices)
    if trained:
        finetuning.transfer(trained, model)
    trainer = Trainer(task, folder, config, devices)
    trainer.run(Budget(config.train_epochs, config.train_steps, config.train_minutes))
    folder.update_summary(trainer.progress.summary(trainer.progress.best()))


def _first_words(params: ModelConfig, train: Dialogues, trained: Seq2Seq | None) -> list[Word]:
    words = learn_words(params, train)
    if trained is None:
        return words
    return finetuning.merged_words(trained.vocabulary.words, words, params.vocab_size)


def _with_fitting_lengths(config: Config, train: Dialogues, vocabulary: Vocabulary) -> Config:
    """The default decoding's limits suit film dialogue. Widens them to hold a user's replies."""
    given, default = config.params.decoding, Decoding()
    lengths = vocabulary.tokens(train.sample(_LENGTH_SAMPLE)[:, 1:].values).row_lengths()
    short, long = np.percentile(lengths, [10, 90]).astype(int).tolist()
    least, most = given.min_length, given.max_length
    if least == default.min_length:
        least = max(1, min(least, short))
    if most == default.max_length:
        most = max(most, min(long + 2, config.params.target_max_len))
    decoding = dataclasses.replace(given, min_length=least, max_length=most)
    return dataclasses.replace(config, params=dataclasses.replace(config.params, decoding=decoding))
