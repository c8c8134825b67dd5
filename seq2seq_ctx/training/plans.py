"""What each model is trained to do: its data, its objective and its dev measure."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.assembly.contexts import Contexts, Ranking, Tagger
from seq2seq_ctx.assembly.describing import Describer
from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.assembly.parts import Parts
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Batcher
from seq2seq_ctx.data.builders import data_root
from seq2seq_ctx.data.dialogues import Conversations, Dialogues
from seq2seq_ctx.data.pipeline import chunk_size, reply_examples
from seq2seq_ctx.data.rankings import rank_batcher
from seq2seq_ctx.data.runs import generator_batcher
from seq2seq_ctx.data.utterances import act_batcher, label_ids
from seq2seq_ctx.data.vectors import VectorCache
from seq2seq_ctx.evaluation.likelihood import accuracy_meter, perplexity_meter, rank_meter
from seq2seq_ctx.models.css import CSS
from seq2seq_ctx.storage.weights import Learner
from seq2seq_ctx.text.rows import real_places
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.objectives import (
    Objective,
    balanced_act_loss,
    contrastive_loss,
    negative_log_likelihood,
)

Watcher = Callable[[int], None]  # told the steps done, before the first and after each

_EVALUATION_UTTERANCES = 512
_COUNTED_CHUNKS = 4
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


class Material:
    """The dialogues with their context vectors, which a ranker and a reply model share.

    The context encoders run in the input pipeline, where no gradient reaches them.
    """

    def __init__(self, contexts: Contexts, splits: dict[str, Dialogues], config: Config) -> None:
        self.contexts, self.splits, self.describer = contexts, splits, Describer(contexts)
        width, folder = self.describer.width, data_root(config.data_dir)
        self.vectors = {
            name: VectorCache(self.describer, width, split.size, folder)
            for name, split in splits.items()
        }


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


def rank_plan(
    ranking: Ranking, material: Material, config: Config, devices: Devices, parts: Parts
) -> Plan:
    params, width = config.params, ranking.sentences.model.width

    def batcher(split: str, passes: int) -> Batcher:
        size = params.ranker.batch_size * passes
        return rank_batcher(material.splits[split], material.vectors[split], params, width, size)

    return Plan(
        ranking,
        batcher("train", config.accumulation_steps),
        "replies",
        contrastive_loss,
        devices.evaluator(ranking.model, rank_meter(ranking.model), batcher("dev", 1)),
        parts=parts.record(),
    )


def reply_plan(
    generator: Generator,
    material: Material,
    config: Config,
    devices: Devices,
    parts: Parts,
    shuffle: bool = True,
) -> Plan:
    """Also fits the untrained model's starting point to the training split."""
    model, featurizer = generator.model, generator.featurizer
    if isinstance(model, CSS):
        model.softmax.start_from(generator.vocabulary.log_frequencies())
    elif model.act_words is not None:
        model.act_words.adapt(*_tokens_with_acts(generator, material))
    if generator.context_projection is not None:
        sample = material.splits["train"].first(_CONTEXT_SAMPLE)[:, :_CONTEXT_TURNS]
        prompts, _ = reply_examples(sample, featurizer, material.describer.eagerly)
        generator.context_projection.adapt(prompts.context.numpy())

    def batcher(split: str) -> Batcher:
        return generator_batcher(
            material.splits[split], featurizer, material.vectors[split], config, shuffle
        )

    return Plan(
        generator,
        batcher("train"),
        "tokens",
        parts.objective or negative_log_likelihood,
        devices.evaluator(model, perplexity_meter(model), batcher("dev")),
        generator.config.dropout_ramp_epochs,
        parts.record(),
    )


def _tokens_with_acts(generator: Generator, material: Material) -> list[np.ndarray]:
    """What `ActWords.adapt` takes, from the first few chunks of the training split."""
    train, columns = material.splits["train"], []
    size = chunk_size(train)
    for start in range(0, train.size, size)[:_COUNTED_CHUNKS]:
        numbers = tf.range(start, min(start + size, train.size), dtype=tf.int64)
        turns = train.take(numbers)
        acts = material.vectors["train"](numbers, turns)[:, -1].numpy().astype(int)
        tokens = generator.vocabulary.tokens(turns.values)
        replies = generator.featurizer.replies(tokens, generator.config.target_max_len)
        rows, places = np.nonzero(real_places(replies) & train.learned(numbers)[:, None])
        columns.append((replies.ids.numpy()[rows, places], places == 0, acts[rows]))
    return [np.concatenate(column) for column in zip(*columns, strict=True)]


def _act_batcher(tagger: Tagger, split: Conversations, size: int) -> Batcher:
    return act_batcher(split, tagger.model.labels, tagger.featurize, tagger.model.config, size)
