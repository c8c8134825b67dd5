"""One split of a corpus as tensors: whole in memory, or fetched a few conversations at a time."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.corpora.dialogue import FIELDS, Dialogue
from seq2seq_ctx.corpora.sides import ASKER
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
    # From [N] numbers, and any draw of look-alikes for private values, to [N, turns] raw text.
    take: Callable[..., tf.RaggedTensor]
    learned: Callable[[tf.Tensor], tf.Tensor]  # whether each turn of those is on the learned side
    texts: Callable[[], Iterator[tf.Tensor]]  # every turn, in batches
    digest: str
    facts: Mapping[str, Any] = {}  # a `Store`'s, about all the splits

    @classmethod
    def in_memory(cls, split: Conversations) -> "Dialogues":
        columns = (split.turns, split.speakers != ASKER)
        kept, sides = (tf.ragged.boolean_mask(x, split.turns.row_lengths() > 1) for x in columns)
        return cls(
            int(kept.nrows()),
            len(kept.values),
            lambda numbers, draw=0: tf.gather(kept, numbers),
            lambda numbers: tf.gather(sides, numbers).values,
            split.texts,
            split.digest(),
        )

    @classmethod
    def on_disk(cls, store: Store, split: str, disguise: bool = False) -> "Dialogues":
        size, turns = store.facts[split]["size"], store.facts[split]["turns"]

        def fetch(numbers: np.ndarray, draw: int) -> tuple[np.ndarray, np.ndarray]:
            return _flat([x.turns for x in store.read(split, numbers, draw if disguise else None)])

        def fetch_sides(numbers: np.ndarray) -> np.ndarray:
            rows = (x.learned or [True] * len(x.turns) for x in store.read(split, numbers))
            return np.array([side for row in rows for side in row], bool)

        def take(numbers: tf.Tensor, draw: tf.Tensor | int = 0) -> tf.RaggedTensor:
            flat = tf.numpy_function(fetch, [numbers, draw], [tf.string, tf.int64], stateful=False)
            return tf.RaggedTensor.from_row_lengths(*(tf.reshape(x, [-1]) for x in flat))

        def learned(numbers: tf.Tensor) -> tf.Tensor:
            return tf.reshape(tf.numpy_function(fetch_sides, [numbers], tf.bool, False), [-1])

        def texts() -> Iterator[tf.Tensor]:
            turns = store.distinct_turns(split, 0 if disguise else None)
            return map(tf.constant, itertools.batched(turns, _TEXTS_AT_ONCE, strict=False))

        return cls(size, turns, take, learned, texts, store.facts["contents"], store.facts)

    @property
    def in_full(self) -> bool:
        """Whether the corpus is too small to spare a dev split, for which train then stands in."""
        return not self.facts.get("dev_is_held_out", True)

    def drawn(self, numbers: tf.Tensor, seed: tf.Tensor | None) -> tf.RaggedTensor:
        """For a chunk. A look-alike is new in each, so it can be copied but never memorised."""
        return self.take(numbers, 0 if seed is None else seed[1])

    def first(self, count: int) -> tf.RaggedTensor:
        return self.take(tf.range(min(count, self.size)))

    def sample(self, count: int) -> tf.Tensor:
        """The numbers of about `count` conversations, evenly spread."""
        return tf.range(0, self.size, max(1, self.size // count))


def _flat(rows: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    texts = np.array([text.encode() for row in rows for text in row], object)
    return texts, np.array([len(row) for row in rows], np.int64)
