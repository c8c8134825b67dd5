"""Puts a classifier in a model folder, by training one or by copying one."""

import dataclasses

import keras
import numpy as np

from seq2seq_ctx.assembly.contexts import Tagger
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.corpora.dialogue import ACTS
from seq2seq_ctx.data import corpus
from seq2seq_ctx.data.dialogues import Conversations
from seq2seq_ctx.errors import ConfigError, DataError
from seq2seq_ctx.storage import models
from seq2seq_ctx.storage.folder import CLASSIFIER, ModelFolder
from seq2seq_ctx.text.vocabulary import Vocabulary, count_words
from seq2seq_ctx.training import guards, plans
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.progress import Budget
from seq2seq_ctx.training.tailoring import recurring
from seq2seq_ctx.training.trainer import Trainer

MAX_LABELS = 1000


def provide(folder: ModelFolder, config: Config, devices: Devices, frozen: bool) -> None:
    """A `frozen` classifier is only checked against what the config now names."""
    if config.context_model:
        _copy(ModelFolder(config.context_model), folder, config, frozen)
    elif frozen and not config.labels:
        guards.require_same_model(folder, config, "Choose another --output_dir.", "act_corpus")
    else:
        splits = corpus.load_labelled(config)
        digest = "".join(split.digest() for split in splits.values())
        guards.require_same_data(folder, CLASSIFIER, digest, config.labels or config.act_corpus)
        if not frozen and not guards.is_archived(folder, CLASSIFIER):
            guards.record_data(folder, CLASSIFIER, digest)
            _train(folder, config, splits, devices)


def _copy(source: ModelFolder, folder: ModelFolder, config: Config, frozen: bool) -> None:
    way_out = "Set the same in model_params, or leave out --context_model."
    guards.require_same_model(source, config, way_out, prefix="model_params.classifier.")
    tagger = models.load_tagger(source)
    if frozen or folder.checkpoint_file(CLASSIFIER).exists():
        pairs = zip(tagger.model.weights, models.load_tagger(folder).model.weights, strict=False)
        if not all(np.array_equal(ours.numpy(), theirs.numpy()) for ours, theirs in pairs):
            raise ConfigError(
                f"{folder.path} began with another classifier than that of {source.path}. "
                "Choose another --output_dir."
            )
        return
    params = dataclasses.replace(config.params, classifier=tagger.model.config)
    folder.write_config(dataclasses.replace(config, params=params))
    folder.write_words(CLASSIFIER, tagger.vocabulary.words)
    models.save(folder, tagger)
    summary = source.read_summary()
    folder.update_summary({key: summary[key] for key in summary if key.startswith("act_")})


def _labels(config: Config, splits: dict[str, Conversations]) -> list[str]:
    if config.act_corpus in ("swda", "demo"):
        return list(ACTS)
    labels = sorted(
        {act.decode() for split in splits.values() for act in split.acts.values.numpy()}
    )
    if not 2 <= len(labels) <= MAX_LABELS:
        raise DataError(f"{config.labels} has {len(labels)} labels, but needs 2 to {MAX_LABELS}.")
    return labels


def _train(
    folder: ModelFolder,
    config: Config,
    splits: dict[str, Conversations],
    devices: Devices,
) -> None:
    settings, labels = config.params.classifier, _labels(config, splits)
    if not folder.has_begun(CLASSIFIER):
        words = count_words(splits["train"].texts(), settings.vocab_size)
        private = config.act_corpus == "own" and not config.keep_private
        folder.write_words(CLASSIFIER, recurring(words) if private else words)
    vocabulary = Vocabulary(folder.read_words(CLASSIFIER))
    keras.utils.set_random_seed(config.tf_random_seed)
    with devices.scope():
        tagger = Tagger.untrained(settings, vocabulary, labels)
    tagger.model.use_kernels(devices.kernels)
    budget = Budget(settings.train_epochs)
    if config.model == "ActClassifier":
        budget = Budget(settings.train_epochs, config.train_steps, config.train_minutes)
    plan = plans.act_plan(tagger, splits, devices, config.accumulation_steps)
    progress = Trainer(plan, folder, config, devices).run(budget)

    test = {}
    if splits["test"].turns.nrows() > 0:
        with devices.scope():
            best = models.load_tagger(folder)
        best.model.use_kernels(dataclasses.replace(devices.kernels, dtype="float32"))
        test = plans.act_evaluator(best, splits["test"], devices)()
    counts = np.sum([plans.act_counts(labels, split) for split in splits.values()], axis=0)
    folder.update_summary({
        **{f"act_test_{name}": value for name, value in test.items()},
        "act_train_seconds": progress.seconds,
        "act_counts": {act: int(counts[index]) for index, act in enumerate(labels)},
        "act_curve": progress.curve,
    })  # fmt: skip
