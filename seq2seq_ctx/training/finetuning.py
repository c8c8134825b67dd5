"""Starts a reply model from a trained one, whose vocabulary makes room for the new corpus's."""

from collections import Counter
from collections.abc import Sequence

import keras
import numpy as np

from seq2seq_ctx.assembly.generator import Generator
from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.examples import FIRST_WORD
from seq2seq_ctx.layers.basic import Dense, Embedding
from seq2seq_ctx.models.css import CSS
from seq2seq_ctx.storage.weights import weights_of
from seq2seq_ctx.text.exact import completed
from seq2seq_ctx.text.normalize import JOINER
from seq2seq_ctx.text.vocabulary import Word

_CAPITALISED = 2000  # of the commonest words, which may also open a sentence


def merged_words(
    old: Sequence[Word], was_exact: bool, new: Sequence[Word], params: ModelConfig
) -> list[Word]:
    """Ranks the words of both corpora as if the two were of one size."""
    if params.exact_text and not was_exact:
        old = _as_exact(old)
    weight = max(1, sum(word.frequency for word in old) // sum(word.frequency for word in new))
    frequencies: Counter[str] = Counter()
    spellings = {}
    for words, times in ((old, 1), (new, weight)):
        for word in words:
            key = word.spelling if params.exact_text else word.spelling.lower()
            frequencies[key] += times * word.frequency if word.frequency > 1 else 1
            if key not in spellings or not word.spelling.islower():
                spellings[key] = word.spelling
    if params.exact_text:
        return completed(frequencies, params.vocab_size)
    return [Word(spellings[key], n) for key, n in frequencies.most_common(params.vocab_size)]


def _as_exact(words: Sequence[Word]) -> list[Word]:
    exact = []
    for rank, (spelling, count) in enumerate(words):
        spaced = spelling[0].isalnum()
        exact.append(Word(f" {spelling}" if spaced else spelling.removeprefix(JOINER), count))
        if spaced and spelling.islower() and rank < _CAPITALISED:
            exact.append(Word(f" {spelling.capitalize()}", 1 + count // 20))
    return exact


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

    old_ids = _old_ids(trained.vocabulary.words, untrained.vocabulary.words)
    # "The" and "the" may have been one word, whose probability they now share.
    counts = np.array([1] * FIRST_WORD + [word.frequency for word in untrained.vocabulary.words])
    log_shares = np.log(counts / np.bincount(old_ids + 1, counts)[old_ids + 1])
    for before, after in zip(_tables(old), _tables(new), strict=True):
        table = np.array(after.table.numpy())
        table[old_ids >= 0] = before.table.numpy()[old_ids[old_ids >= 0]]
        after.table.assign(table)

    # The head's columns are its words, and then one for each tail.
    in_head = old_ids[: new.softmax.head_size]
    clusters = old.softmax.head_size + np.arange(len(new.softmax.tails))
    columns = np.concatenate([np.where(in_head < old.softmax.head_size, in_head, -1), clusters])
    head_shares = np.pad(log_shares[: new.softmax.head_size], (0, len(clusters)))
    _copy_columns(old.softmax.head, new.softmax.head, columns, head_shares)
    tails = zip(old.softmax.tails, new.softmax.tails, new.softmax.ranges, strict=False)
    for source, target, ids in tails:
        _copy_columns(source, target, old_ids[ids] - ids.start, log_shares[ids])


def _weights_by_word(model: keras.Model) -> list[keras.Variable]:
    if not isinstance(model, CSS):
        return []
    layers = [*_tables(model), model.softmax.head, *model.softmax.tails]
    return [weight for layer in layers for weight in layer.weights]


def _tables(model: CSS) -> list[Embedding]:
    return [model.embedding, model.source_embedding]


def _copy_columns(source: Dense, target: Dense, columns: np.ndarray, shifts: np.ndarray) -> None:
    present = (columns >= 0) & (columns < source.bias.shape[0])
    columns = np.where(present, columns, 0)
    target.kernel.assign(source.kernel.numpy()[:, columns] * present)
    biases = source.bias.numpy()[columns] + shifts
    target.bias.assign(np.where(present, biases, target.bias.numpy()))


def _old_ids(old: Sequence[Word], new: Sequence[Word]) -> np.ndarray:
    """Of each new id, the old one that is spelled so but perhaps for case and spacing, or -1."""

    def loosely(word: Word) -> str:
        return word.spelling.removeprefix(JOINER).strip().lower()

    numbered = list(enumerate(old, start=FIRST_WORD))
    same = {word.spelling: number for number, word in numbered}
    alike = {loosely(word): number for number, word in reversed(numbered)}
    found = (same.get(word.spelling, alike.get(loosely(word), -1)) for word in new)
    return np.array([*range(FIRST_WORD), *found])
