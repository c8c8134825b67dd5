"""What each model is trained to do: its data, its loss and its dev measure."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.optimizer import OptimizerConfig
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Batcher
from seq2seq_ctx.data.dialogues import Conversations, Dialogues
from seq2seq_ctx.data.pipeline import ReplyExamples, reply_batcher, reply_examples
from seq2seq_ctx.data.utterances import ActExamples, act_batcher, label_ids
from seq2seq_ctx.evaluation.likelihood import accuracy_meter, act_loss, perplexity_meter
from seq2seq_ctx.layers.basic import Dropout
from seq2seq_ctx.models.act_classifier import ActClassifier
from seq2seq_ctx.models.context import ContextEncoders
from seq2seq_ctx.models.seq2seq import Seq2Seq
from seq2seq_ctx.training.devices import Devices

Watcher = Callable[[int], None]  # told the steps done, before the first and after each

_EVALUATION_UTTERANCES = 512
_CONTEXT_SAMPLE, _CONTEXT_TURNS = 500, 100  # conversations, and turns of each


class Task(NamedTuple):
    model: ActClassifier | Seq2Seq
    optimizer: OptimizerConfig
    batcher: Batcher
    unit: str  # what the loss is averaged over
    loss: Callable[[Any, Dropout], tf.Tensor]  # its sum
    evaluate: Callable[[], dict[str, Any]]  # dev figures; the best weights have the lowest "loss"
    dropout_ramp_epochs: float = 0.0
    watchers: Sequence[Watcher] = ()
    keep: Callable[[int], None] | None = None  # saves each checkpoint's weights, and not the best


def _act_batcher(model: ActClassifier, split: Conversations, size: int) -> Batcher:
    return act_batcher(split, model.labels, model.featurize, model.config, size)


def act_evaluator(
    model: ActClassifier, split: Conversations, devices: Devices
) -> Callable[[], dict[str, Any]]:
    batcher = _act_batcher(model, split, _EVALUATION_UTTERANCES)
    return devices.evaluator(accuracy_meter(model), batcher)


def act_counts(model: ActClassifier, split: Conversations) -> np.ndarray:
    return np.bincount(label_ids(split.acts.values, model.labels), minlength=len(model.labels))


def act_task(
    model: ActClassifier, splits: dict[str, Conversations], devices: Devices, passes: int
) -> Task:
    config, train = model.config, splits["train"]
    # Rare acts are handicapped in training alone, so the classifier learns to favour them
    # (Menon et al. 2021). This form is the best trade of accuracy for mean recall.
    counts = act_counts(model, train) + 1
    handicap = np.log1p(config.class_balance * counts.sum() / counts).astype(np.float32)

    def loss(examples: ActExamples, dropout: Dropout) -> tf.Tensor:
        utterances, acts, earlier, speakers = examples
        vectors = model.vectors(utterances)
        heads = [model.logits(vectors, dropout) - handicap]
        if config.history:
            heads.append(model.logits_in_conversation(vectors, earlier, speakers, dropout))
        return sum(act_loss(logits, acts) for logits in heads) / len(heads)

    batcher = _act_batcher(model, train, config.batch_size * passes)
    evaluate = act_evaluator(model, splits["dev"], devices)
    return Task(model, config.optimizer, batcher, "utterances", loss, evaluate)


def reply_task(
    model: Seq2Seq,
    encoders: ContextEncoders,
    splits: dict[str, Dialogues],
    config: Config,
    devices: Devices,
) -> Task:
    """Also fits the untrained model's starting point to the training split.

    The classifier runs in the input pipeline, where no gradient reaches it.
    """
    featurizer = model.featurizer
    model.softmax.start_from(model.vocabulary.log_frequencies())
    if model.memory and model.memory.from_context:
        sample = reply_examples(
            splits["train"].first(_CONTEXT_SAMPLE)[:, :_CONTEXT_TURNS], featurizer, encoders
        )
        model.memory.from_context.adapt(sample.prompts.context)

    def loss(examples: ReplyExamples, dropout: Dropout) -> tf.Tensor:
        prompts, replies = examples
        return -tf.reduce_sum(model.log_probs(model.encode(prompts, dropout), replies, dropout))

    train, dev = (
        reply_batcher(splits[name], featurizer, encoders, config) for name in ("train", "dev")
    )
    evaluate = devices.evaluator(perplexity_meter(model), dev)
    return Task(
        model,
        model.config.optimizer,
        train,
        "tokens",
        loss,
        evaluate,
        model.config.dropout_ramp_epochs,
    )
