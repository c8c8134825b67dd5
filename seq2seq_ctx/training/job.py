"""The whole job: prepare the data, train the act classifier, freeze it, train the reply model."""

import logging
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.corpora.dialogue import ACTS
from seq2seq_ctx.data import corpus
from seq2seq_ctx.data.corpus import Conversations
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.inference.folder import CLASSIFIER, GENERATOR, ModelFolder
from seq2seq_ctx.models.act_classifier import ActClassifier
from seq2seq_ctx.models.seq2seq import DialogueSeq2Seq
from seq2seq_ctx.text.vocabulary import Vocabulary, count_words
from seq2seq_ctx.training import guards, tasks
from seq2seq_ctx.training.progress import Budget
from seq2seq_ctx.training.trainer import Trainer

_COUNTING_BATCH = 50_000

_log = logging.getLogger(__name__)


def train(config: Config, strategy: tf.distribute.Strategy | None = None) -> dict[str, Any]:
    """Trains, or resumes, what `config` describes. Returns the contents of summary.json."""
    if config.output_dir is None:
        raise ConfigError("output_dir is not set. Name the model folder with --output_dir.")
    folder, strategy = ModelFolder(config.output_dir), strategy or tf.distribute.get_strategy()
    replying = config.model == "DialogueSeq2Seq"
    # A reply model depends on the exact classifier that it began with.
    frozen = _has_begun(folder, GENERATOR)
    if _has_begun(folder, CLASSIFIER):
        guards.require_same_model(folder, config, "Choose another --output_dir.")
    elif folder.manifest.exists():
        folder.read_config()  # refuses to overwrite another program's model.json
    needed = [] if frozen or config.context_model else [config.act_corpus]
    corpus.prepare(config, needed + ([config.dialogue_corpus] if replying else []))

    with guards.sole_trainer(folder):
        folder.write_config(config)
        if not frozen and config.context_model:
            _copy_classifier(ModelFolder(config.context_model), folder, config)
        elif not frozen:
            _train_classifier(folder, config, strategy)
        if replying:
            _train_generator(folder, config, strategy)
    return folder.read_summary()


def _has_begun(folder: ModelFolder, part: str) -> bool:
    return folder.checkpoint_file(part).exists() or folder.weights_file(part).exists()


def _is_archived(folder: ModelFolder, part: str) -> bool:
    """Weights whose checkpoint was deleted cannot be trained on, and must not be overwritten."""
    archived = folder.weights_file(part).exists() and not folder.checkpoint_file(part).exists()
    if archived:
        _log.info("The %s is trained and has no checkpoint to resume, so it stays as it is.", part)
    return archived


def _budget(config: Config, epochs: float) -> Budget:
    return Budget(epochs, config.train_steps, config.train_minutes)


def _vocabulary(folder: ModelFolder, part: str, train: Conversations, size: int) -> Vocabulary:
    guards.require_same_data(folder, part, train)
    if not folder.checkpoint_file(part).exists():
        texts = train.turns.values
        batches = (texts[i : i + _COUNTING_BATCH] for i in range(0, len(texts), _COUNTING_BATCH))
        folder.write_words(part, count_words(batches, size))
    return Vocabulary(folder.read_words(part))


def _copy_classifier(source: ModelFolder, folder: ModelFolder, config: Config) -> None:
    way_out = "Set the same in model_params, or leave out --context_model."
    guards.require_same_model(source, config, way_out, prefix="model_params.classifier.")
    if folder.checkpoint_file(CLASSIFIER).exists():
        raise ConfigError(
            f"{folder.path} has trained its own classifier. Leave out --context_model."
        )
    classifier = source.load_classifier()
    folder.write_words(CLASSIFIER, classifier.vocabulary.words)
    folder.save_weights(classifier)
    summary = source.read_summary()
    folder.update_summary({key: summary[key] for key in summary if key.startswith("act_")})


def _train_classifier(
    folder: ModelFolder, config: Config, strategy: tf.distribute.Strategy
) -> None:
    if _is_archived(folder, CLASSIFIER):
        return
    settings, splits = config.params.classifier, corpus.load(config, config.act_corpus)
    vocabulary = _vocabulary(folder, CLASSIFIER, splits["train"], settings.vocab_size)
    keras.utils.set_random_seed(config.tf_random_seed)
    with strategy.scope():
        model = ActClassifier(settings, vocabulary)
    trainer = Trainer(tasks.act_task(model, splits), folder, config, strategy)
    alone = config.model == "ActClassifier"
    trainer.run(_budget(config, settings.train_epochs) if alone else Budget(settings.train_epochs))

    test = tasks.act_meter(folder.load_classifier(), splits["test"])()
    counts = np.sum([tasks.act_counts(split) for split in splits.values()], axis=0)
    folder.update_summary({
        "act_test_accuracy": test["accuracy"],
        "act_test_mean_recall": test["mean_recall"],
        "act_train_seconds": trainer.progress.seconds,
        "act_counts": {act: int(counts[index]) for index, act in enumerate(ACTS)},
        "act_test_confusion": test["confusion"],
        "act_curve": trainer.progress.curve,
    })  # fmt: skip


def _train_generator(folder: ModelFolder, config: Config, strategy: tf.distribute.Strategy) -> None:
    if _is_archived(folder, GENERATOR):
        return
    splits = corpus.load(config, config.dialogue_corpus, ("train", "dev"))
    vocabulary = _vocabulary(folder, GENERATOR, splits["train"], config.params.vocab_size)
    classifier = folder.load_classifier()
    keras.utils.set_random_seed(config.tf_random_seed)
    with strategy.scope():
        model = DialogueSeq2Seq(config.params, vocabulary)
    trainer = Trainer(tasks.reply_task(model, classifier, splits, config), folder, config, strategy)
    trainer.run(_budget(config, config.train_epochs))

    progress = trainer.progress
    folder.update_summary({
        "dev_perplexity": progress.best()["dev_perplexity"],
        "dev_unknown_share": progress.best()["dev_unknown_share"],
        "target_tokens_per_second": progress.units / progress.seconds,
        "train_seconds": progress.seconds,
        "steps": progress.step,
        "best_step": progress.best()["step"],
        "epochs": progress.epochs,
        "curve": progress.curve,
    })  # fmt: skip
