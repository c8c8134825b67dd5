"""A caller's texts as datasets for Keras's own `fit`, batched as our trainer would."""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

import keras
import tensorflow as tf

from seq2seq_ctx.assembly.describing import Describer
from seq2seq_ctx.corpora.dialogue import Dialogue
from seq2seq_ctx.data.batching import Batcher, Position
from seq2seq_ctx.data.dialogues import Conversations, Dialogues
from seq2seq_ctx.data.layout import Layout
from seq2seq_ctx.data.runs import generator_batcher
from seq2seq_ctx.data.utterances import act_batcher
from seq2seq_ctx.data.vectors import VectorCache
from seq2seq_ctx.errors import DataError
from seq2seq_ctx.inference.trained import Trained


def reply_batches(trained: Trained, conversations: Sequence[list[str]]) -> tf.data.Dataset:
    if not any(len(turns) > 1 for turns in conversations):
        raise DataError("No conversation has two turns or more, so there is no reply to learn.")
    dialogues = Dialogues.in_memory(Conversations.of([Dialogue("", t, []) for t in conversations]))
    describer = Describer(trained.contexts)
    cache = VectorCache(describer, describer.width, dialogues.size, Path(tempfile.gettempdir()))
    config = dataclasses.replace(trained.config, accumulation_steps=1)
    batches = _one_epoch(generator_batcher(dialogues, trained.generator.featurizer, cache, config))
    return batches.map(lambda examples: (examples,))  # a reply is an input too, so there is no y


def act_batches(trained: Trained, texts: Sequence[str], acts: Sequence[str]) -> tf.data.Dataset:
    tagger, labels = trained.contexts.tagger, trained.contexts.labels
    if unknown := set(acts) - set(labels):
        raise DataError(
            f"There is no act called {min(unknown)!r}. Choose from {', '.join(labels)}."
        )
    if not texts or len(texts) != len(acts):
        raise DataError(f"There are {len(texts)} texts and {len(acts)} acts. Give one for each.")
    split = Conversations.of([Dialogue("", [t], [a]) for t, a in zip(texts, acts, strict=True)])
    config = tagger.model.config
    return _one_epoch(act_batcher(split, labels, tagger.featurize, config, config.batch_size))


def _one_epoch(batcher: Batcher) -> tf.data.Dataset:
    """Held in memory, so that Keras knows how many there are, and shuffled at each pass."""
    layout = Layout(fixed_shapes=keras.backend.backend() == "jax")
    epoch = batcher.endless(0, Position(), layout).take_while(lambda batch: batch.epochs <= 1)
    batches = epoch.map(lambda batch: batch.examples).cache()
    count = sum(1 for _ in batches)
    return batches.apply(tf.data.experimental.assert_cardinality(count)).shuffle(count)
