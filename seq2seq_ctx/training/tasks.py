"""What each model is trained to do: its data, its loss and its dev measure."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.config.schema import Config, OptimizerConfig
from seq2seq_ctx.data.batching import Batcher
from seq2seq_ctx.data.dialogues import Conversations, Dialogues
from seq2seq_ctx.data.pipeline import ReplyExamples, reply_batcher, reply_examples
from seq2seq_ctx.data.utterances import UNSCORED, ActExamples, act_batcher, label_ids
from seq2seq_ctx.evaluation.likelihood import accuracy_meter, act_losses, perplexity_meter
from seq2seq_ctx.layers.basic import Dropout
from seq2seq_ctx.models.act_classifier import ActClassifier
from seq2seq_ctx.models.context import ContextEncoders
from seq2seq_ctx.models.seq2seq import DialogueSeq2Seq
from seq2seq_ctx.text.featurizer import Featurizer

_EVALUATION_UTTERANCES = 512
_CONTEXT_SAMPLE, _CONTEXT_TURNS = 500, 100  # conversations, and turns of each


class Task(NamedTuple):
    model: ActClassifier | DialogueSeq2Seq
    optimizer: OptimizerConfig
    batcher: Batcher
    unit: str  # what the loss is averaged over
    loss: Callable[[Any, Dropout], tuple[tf.Tensor, tf.Tensor]]  # its sum, and the count of units
    evaluate: Callable[[], dict[str, Any]]  # dev figures; the best weights have the lowest "loss"
    dropout_ramp_epochs: float = 0.0


def _act_batcher(model: ActClassifier, split: Conversations, size: int) -> Batcher:
    return act_batcher(split, model.labels, model.featurize, model.config.history, size)


def act_meter(model: ActClassifier, split: Conversations) -> Callable[[], dict[str, Any]]:
    return accuracy_meter(model, _act_batcher(model, split, _EVALUATION_UTTERANCES).once())


def act_counts(model: ActClassifier, split: Conversations) -> np.ndarray:
    return np.bincount(label_ids(split.acts.values, model.labels), minlength=len(model.labels))


def act_task(model: ActClassifier, splits: dict[str, Conversations]) -> Task:
    config, train = model.config, splits["train"]
    # Rare acts are handicapped in training alone, so the classifier learns to favour them
    # (Menon et al. 2021). This form is the best trade of accuracy for mean recall.
    counts = act_counts(model, train) + 1
    handicap = np.log1p(config.class_balance * counts.sum() / counts).astype(np.float32)

    def loss(examples: ActExamples, dropout: Dropout) -> tuple[tf.Tensor, tf.Tensor]:
        utterances, acts, earlier, speakers = examples
        vectors = model.vectors(utterances)
        heads = [model.logits(vectors, dropout) - handicap]
        if config.history:
            heads.append(model.logits_in_conversation(vectors, earlier, speakers, dropout))
        losses = sum(act_losses(logits, acts) for logits in heads) / len(heads)
        return tf.reduce_sum(losses), tf.math.count_nonzero(acts != UNSCORED)

    batcher = _act_batcher(model, train, config.batch_size)
    return Task(
        model, config.optimizer, batcher, "utterances", loss, act_meter(model, splits["dev"])
    )


def reply_task(
    model: DialogueSeq2Seq,
    encoders: ContextEncoders,
    splits: dict[str, Dialogues],
    config: Config,
) -> Task:
    """Also fits the untrained model's starting point to the training split.

    The classifier runs in the input pipeline, where no gradient reaches it.
    """
    featurizer = Featurizer(model.config, model.vocabulary)
    model.softmax.start_from(model.vocabulary.log_frequencies())
    if model.memory.from_context is not None:
        sample = reply_examples(
            splits["train"].first(_CONTEXT_SAMPLE)[:, :_CONTEXT_TURNS], featurizer, encoders
        )
        model.memory.from_context.adapt(sample.prompts.context)

    def loss(examples: ReplyExamples, dropout: Dropout) -> tuple[tf.Tensor, tf.Tensor]:
        prompts, replies = examples
        log_probs = model.log_probs(model.encode(prompts, dropout), replies, dropout)
        return -tf.reduce_sum(log_probs), tf.reduce_sum(replies.lengths)

    train, dev = (
        reply_batcher(splits[name], featurizer, encoders, config) for name in ("train", "dev")
    )
    evaluate = perplexity_meter(model, dev.once().cache())
    return Task(
        model,
        model.config.optimizer,
        train,
        "tokens",
        loss,
        evaluate,
        model.config.dropout_ramp_epochs,
    )
