"""Starts a reply model from a trained one, whose vocabulary makes room for the new corpus's."""

from collections import Counter
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.examples import FIRST_WORD, UNKNOWN
from seq2seq_ctx.layers.basic import Dense, Embedding
from seq2seq_ctx.models.css import CSS
from seq2seq_ctx.storage.weights import weights_of
from seq2seq_ctx.text.normalize import fold_case
from seq2seq_ctx.text.vocabulary import Word


def merged_words(old: Sequence[Word], new: Sequence[Word], most: int) -> list[Word]:
    """Ranks the words of both corpora as if the two were of one size."""
    weight = max(1, sum(word.frequency for word in old) // sum(word.frequency for word in new))
    frequencies: Counter[bytes] = Counter()
    spellings = {}
    for words, times in ((old, 1), (new, weight)):
        for folded, word in zip(_folded(words).numpy(), words, strict=True):
            frequencies[folded] += times * word.frequency
            if folded not in spellings or not word.spelling.islower():
                spellings[folded] = word.spelling
    return [Word(spellings[folded], count) for folded, count in frequencies.most_common(most)]


def transfer(trained: Generator, untrained: Generator) -> None:
    """Copies every weight; those of words are matched by spelling.

    A word that is new, or has moved to another part of the adaptive softmax, starts there from
    its frequency alone.
    """
    old, new = trained.model, untrained.model
    learned, skipped = weights_of(trained), set(map(id, _weights_by_word(new)))
    for name, weight in weights_of(untrained).items():
        if name in learned and id(weight) not in skipped:
            weight.assign(learned[name].numpy())
    if not (isinstance(old, CSS) and isinstance(new, CSS)):
        return  # a pretrained decoder keeps its words

    found = trained.vocabulary.table.lookup(_folded(untrained.vocabulary.words)).numpy()
    old_ids = np.concatenate([np.arange(FIRST_WORD), np.where(found == UNKNOWN, -1, found)])
    for before, after in zip(_tables(old), _tables(new), strict=True):
        table = np.array(after.table.numpy())
        table[old_ids >= 0] = before.table.numpy()[old_ids[old_ids >= 0]]
        after.table.assign(table)

    # The head's columns are its words, and then one for each tail.
    in_head = old_ids[: new.softmax.head_size]
    clusters = old.softmax.head_size + np.arange(len(new.softmax.tails))
    columns = np.concatenate([np.where(in_head < old.softmax.head_size, in_head, -1), clusters])
    _copy_columns(old.softmax.head, new.softmax.head, columns)
    tails = zip(old.softmax.tails, new.softmax.tails, new.softmax.ranges, strict=False)
    for source, target, ids in tails:
        _copy_columns(source, target, old_ids[ids.start : ids.stop] - ids.start)


def _weights_by_word(model: keras.Model) -> list[keras.Variable]:
    if not isinstance(model, CSS):
        return []
    layers = [*_tables(model), model.softmax.head, *model.softmax.tails]
    return [weight for layer in layers for weight in layer.weights]


def _tables(model: CSS) -> list[Embedding]:
    return [model.embedding, model.source_embedding]


def _copy_columns(source: Dense, target: Dense, columns: np.ndarray) -> None:
    present = (columns >= 0) & (columns < source.bias.shape[0])
    columns = np.where(present, columns, 0)
    target.kernel.assign(source.kernel.numpy()[:, columns] * present)
    target.bias.assign(np.where(present, source.bias.numpy()[columns], target.bias.numpy()))


def _folded(words: Sequence[Word]) -> tf.Tensor:
    return fold_case(tf.constant([word.spelling for word in words], tf.string))
