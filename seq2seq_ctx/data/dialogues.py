"""One split of a corpus as tensors: whole in memory, or fetched a few conversations at a time."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.corpora.dialogue import FIELDS, Dialogue
from seq2seq_ctx.corpora.store import Store

_TEXTS_AT_ONCE = 50_000


class Conversations(NamedTuple):
    turns: tf.RaggedTensor  # [conversations, turns] raw text
    acts: tf.RaggedTensor  # the same shape, or with empty rows if there are no labels
    speakers: tf.RaggedTensor  # the same shape

    @classmethod
    def of(cls, dialogues: Sequence[Dialogue]) -> "Conversations":
        columns = ([getattr(each, field) for each in dialogues] for field in FIELDS)
        return cls(
            *(
                tf.RaggedTensor.from_row_lengths(tf.constant(texts, tf.string), lengths)
                for texts, lengths in map(_flat, columns)
            )
        )

    def labelled(self) -> "Conversations":
        kept = self.acts.row_lengths() > 0
        return Conversations(*(tf.ragged.boolean_mask(column, kept) for column in self))

    def texts(self) -> Iterator[tf.Tensor]:
        texts = self.turns.values
        return (texts[i : i + _TEXTS_AT_ONCE] for i in range(0, len(texts), _TEXTS_AT_ONCE))

    def digest(self) -> str:
        hashed = hashlib.sha256(self.turns.row_splits.numpy().tobytes())
        for texts in (self.turns.values, self.acts.values):
            hashed.update(tf.strings.reduce_join(texts, separator="\0").numpy())
        return hashed.hexdigest()


class Dialogues(NamedTuple):
    """The conversations that hold a reply, wherever they are kept."""

    size: int
    turns: int
    take: Callable[[tf.Tensor], tf.RaggedTensor]  # [N] numbers -> [N, turns] raw text
    texts: Callable[[], Iterator[tf.Tensor]]  # every turn, in batches
    digest: str
    dropped: Sequence[str] = ()  # what was left out of the files, for all the splits together

    @classmethod
    def in_memory(cls, split: Conversations) -> "Dialogues":
        kept = tf.ragged.boolean_mask(split.turns, split.turns.row_lengths() > 1)

        def take(numbers: tf.Tensor) -> tf.RaggedTensor:
            return tf.gather(kept, numbers)

        return cls(int(kept.nrows()), len(kept.values), take, split.texts, split.digest())

    @classmethod
    def on_disk(cls, store: Store, split: str) -> "Dialogues":
        size, turns = store.facts[split]["size"], store.facts[split]["turns"]

        def fetch(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return _flat([each.turns for each in store.read(split, numbers)])

        def take(numbers: tf.Tensor) -> tf.RaggedTensor:
            flat = tf.numpy_function(fetch, [numbers], [tf.string, tf.int64], stateful=False)
            return tf.RaggedTensor.from_row_lengths(*(tf.reshape(x, [-1]) for x in flat))

        def texts() -> Iterator[tf.Tensor]:
            step = max(1, _TEXTS_AT_ONCE * size // max(turns, 1))
            return (take(tf.range(i, min(i + step, size))).values for i in range(0, size, step))

        return cls(
            size, turns, take, texts, store.facts["contents"], store.facts.get("dropped", ())
        )

    def first(self, count: int) -> tf.RaggedTensor:
        return self.take(tf.range(min(count, self.size)))

    def sample(self, count: int) -> tf.RaggedTensor:
        """About `count` conversations, evenly spread."""
        return self.take(tf.range(0, self.size, max(1, self.size // count)))


def _flat(rows: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    texts = np.array([text.encode() for row in rows for text in row], object)
    return texts, np.array([len(row) for row in rows], np.int64)
