"""Trains one of tf-seq2seq's models, on pairs of tokenised lines."""

import math
from collections.abc import Callable
from typing import Any

import keras

from seq2seq_ctx.config.components import BleuMetricSpec
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.corpora.token_files import read_vocabulary, split_tokens
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.data.parallel import load_pairs
from seq2seq_ctx.errors import ConfigError, DataError
from seq2seq_ctx.evaluation.overlap import text_metrics
from seq2seq_ctx.inference import files
from seq2seq_ctx.inference.folder import GENERATOR, SOURCE, ModelFolder, vocabularies
from seq2seq_ctx.inference.translation import Translator
from seq2seq_ctx.models.context import ContextEncoders
from seq2seq_ctx.models.seq2seq import Seq2Seq
from seq2seq_ctx.text.vocabulary import Word
from seq2seq_ctx.training import guards, tasks
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.hooks import running_hooks
from seq2seq_ctx.training.progress import Budget
from seq2seq_ctx.training.trainer import Trainer


def train(folder: ModelFolder, config: Config, devices: Devices) -> None:
    params, words = config.params, _words(folder, config)
    if config.dev_pipeline.source_delimiter != params.source_delimiter or (
        config.dev_pipeline.target_delimiter != params.target_delimiter
    ):
        raise ConfigError("input_pipeline_train and input_pipeline_dev differ in a delimiter.")
    splits = {
        "train": load_pairs(config, config.train_pipeline, "input_pipeline_train"),
        "dev": load_pairs(config, config.dev_pipeline, "input_pipeline_dev"),
    }
    guards.require_same_data(folder, GENERATOR, splits["train"].digest, "input_pipeline_train")
    if guards.is_archived(folder, GENERATOR):
        return
    keras.utils.set_random_seed(config.tf_random_seed)
    encoders, sides = ContextEncoders(params), vocabularies(params, words.__getitem__)
    with devices.scope():
        model = Seq2Seq(encoders, *sides)

    if not folder.has_begun(GENERATOR):
        guards.record_data(folder, GENERATOR, splits["train"].digest)
        for part, listed in words.items():
            folder.write_words(part, listed)
        typed = {
            "model_class": config.typed["model"],
            "model_params": config.typed.get("model_params"),
        }
        files.write_json(folder.path / "train_options.json", typed)

    task = tasks.reply_task(model, encoders, splits, config, devices)
    epochs = config.train_epochs or config.train_pipeline.num_epochs or math.inf
    with running_hooks(config.hooks, model, folder, splits["train"]) as watchers:
        task = task._replace(
            evaluate=_with_metrics(task.evaluate, model, splits["dev"], config),
            watchers=watchers,
            keep=lambda step: folder.save_snapshot(model, step, config.keep_checkpoint_max),
        )
        trainer = Trainer(task, folder, config, devices)
        trainer.run(Budget(epochs, config.train_steps, config.train_minutes))
    folder.update_summary(trainer.progress.summary(trainer.progress.curve[-1]))


def _words(folder: ModelFolder, config: Config) -> dict[str, list[Word]]:
    words, paths = {}, {SOURCE: config.params.vocab_source, GENERATOR: config.params.vocab_target}
    if not all(paths.values()):
        raise ConfigError("model_params needs both vocab_source and vocab_target.")
    read = {path: read_vocabulary(path, config.encoding) for path in set(paths.values())}
    for part, path in paths.items():
        words[part] = [Word(*pair) for pair in read[path].items()]
        if folder.has_begun(GENERATOR) and list(read[path]) != [
            word.spelling for word in folder.read_words(part)
        ]:
            raise DataError(f"{folder.path} was trained with another vocabulary than {path}.")
    if config.params.share_embedding and len({tuple(tokens) for tokens in read.values()}) > 1:
        raise ConfigError("embedding.share needs vocab_source and vocab_target to be the same.")
    return words


def _with_metrics(
    likelihood: Callable[[], dict[str, Any]], model: Seq2Seq, dev: Dialogues, config: Config
) -> Callable[[], dict[str, Any]]:
    """BLEU and ROUGE are of text decoded as the infer command decodes it."""
    specs = [spec for spec in config.metrics if isinstance(spec, BleuMetricSpec)]
    pairs = dev.first(dev.size).to_list() if specs else []
    delimiter = config.dev_pipeline.target_delimiter
    targets = [split_tokens(target.decode(), delimiter) for _, target in pairs]
    translate = Translator(model, config.params.resolve_decoding("default", {}))

    def evaluate() -> dict[str, Any]:
        figures = likelihood()
        outputs = [found.tokens for found in translate(source.decode() for source, _ in pairs)]
        return figures | {"log_perplexity": figures["loss"]} | text_metrics(specs, outputs, targets)

    return evaluate
