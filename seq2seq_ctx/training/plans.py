"""What each model is trained to do: its data, its objective and its dev measure."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from seq2seq_ctx.assembly.contexts import Tagger
from seq2seq_ctx.assembly.describing import Describer
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.assembly.parts import Parts
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Batcher
from seq2seq_ctx.data.builders import data_root
from seq2seq_ctx.data.dialogues import Conversations, Dialogues
from seq2seq_ctx.data.pipeline import reply_batcher, reply_examples
from seq2seq_ctx.data.utterances import act_batcher, label_ids
from seq2seq_ctx.data.vectors import VectorCache
from seq2seq_ctx.evaluation.likelihood import accuracy_meter, perplexity_meter
from seq2seq_ctx.storage.weights import Learner
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.objectives import Objective, balanced_act_loss, negative_log_likelihood

Watcher = Callable[[int], None]  # told the steps done, before the first and after each

_EVALUATION_UTTERANCES = 512
_CONTEXT_SAMPLE, _CONTEXT_TURNS = 500, 100  # conversations, and turns of each


class Plan(NamedTuple):
    learner: Learner
    batcher: Batcher
    unit: str  # what the loss is averaged over
    objective: Objective
    evaluate: Callable[[], dict[str, Any]]  # dev figures; the best weights have the lowest "loss"
    dropout_ramp_epochs: float = 0.0
    parts: Mapping[str, Any] | None = None  # the record of any layers that a caller gave
    watchers: Sequence[Watcher] = ()
    keep: Callable[[int], None] | None = None  # saves each checkpoint's weights, and not the best


def act_evaluator(
    tagger: Tagger, split: Conversations, devices: Devices
) -> Callable[[], dict[str, Any]]:
    batcher = _act_batcher(tagger, split, _EVALUATION_UTTERANCES)
    return devices.evaluator(tagger.model, accuracy_meter(tagger.model), batcher)


def act_counts(labels: Sequence[str], split: Conversations) -> np.ndarray:
    return np.bincount(label_ids(split.acts.values, labels), minlength=len(labels))


def act_plan(
    tagger: Tagger, splits: dict[str, Conversations], devices: Devices, passes: int
) -> Plan:
    config, train = tagger.model.config, splits["train"]
    return Plan(
        tagger,
        _act_batcher(tagger, train, config.batch_size * passes),
        "utterances",
        balanced_act_loss(act_counts(tagger.model.labels, train), config.class_balance),
        act_evaluator(tagger, splits["dev"], devices),
    )


def reply_plan(
    generator: Generator,
    splits: dict[str, Dialogues],
    config: Config,
    devices: Devices,
    parts: Parts,
    shuffle: bool = True,
) -> Plan:
    """Also fits the untrained model's starting point to the training split.

    The context encoders run in the input pipeline, where no gradient reaches them.
    """
    model, featurizer = generator.model, generator.featurizer
    describer = Describer(generator.contexts)
    model.softmax.start_from(generator.vocabulary.log_frequencies())
    if model.join is not None and model.join.from_context is not None:
        sample = splits["train"].first(_CONTEXT_SAMPLE)[:, :_CONTEXT_TURNS]
        prompts, _ = reply_examples(sample, featurizer, describer.eagerly)
        model.join.from_context.adapt(prompts.context.numpy())

    def batcher(split: Dialogues) -> Batcher:
        cache = VectorCache(describer, describer.width, split.size, data_root(config.data_dir))
        return reply_batcher(split, featurizer, cache, config, shuffle)

    return Plan(
        generator,
        batcher(splits["train"]),
        "tokens",
        parts.objective or negative_log_likelihood,
        devices.evaluator(model, perplexity_meter(model), batcher(splits["dev"])),
        generator.config.dropout_ramp_epochs,
        parts.record(),
    )


def _act_batcher(tagger: Tagger, split: Conversations, size: int) -> Batcher:
    return act_batcher(split, tagger.model.labels, tagger.featurize, tagger.model.config, size)
