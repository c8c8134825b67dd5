"""A vocabulary of word pieces, for languages where whole words are too many or too long.

Nothing else needs tensorflow-text, so it is imported only when pieces are used.
"""

from collections import Counter
from collections.abc import Sequence

import tensorflow as tf

from seq2seq_ctx.text.normalize import JOINER, fold_case, limited
from seq2seq_ctx.text.vocabulary import Vocabulary, Word

_LONGEST = 24  # characters of a word that the learner sees at once; Chinese has no spaces


class SubwordVocabulary(Vocabulary):
    """A piece that goes on from another starts with JOINER. Only whole words keep a capital."""

    has_pieces = True

    def __init__(self, words: Sequence[Word]) -> None:
        import tensorflow_text as tf_text

        super().__init__(words)
        self.surfaces = [each.removeprefix(f" {JOINER}".encode()) for each in self.surfaces]
        pieces = fold_case(tf.constant([word.spelling for word in words], tf.string))
        # The tokeniser needs a table of its own, with 64-bit ids and -1 for a miss.
        numbers = tf.range(len(words), dtype=tf.int64)
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(pieces, numbers), -1)
        self.tables.append(table)
        self._tokenizer = tf_text.WordpieceTokenizer(
            table,
            JOINER,
            max_bytes_per_word=10_000,
            max_chars_per_token=max(len(word.spelling) for word in words),
            token_out_type=tf.string,
            unknown_token=None,
            split_unknown_characters=True,
        )

    def split(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        pieces = self._tokenizer.tokenize(fold_case(tokens.values))
        return limited(tokens.with_values(pieces).merge_dims(1, 2))


def learn_pieces(words: Sequence[Word], most: int) -> list[Word]:
    """About `most` pieces, commonest first, and every character, so that no word is unknown."""
    from tensorflow_text.tools.wordpiece_vocab import wordpiece_tokenizer_learner_lib as learner

    folded = [w.decode() for w in fold_case(tf.constant([w.spelling for w in words])).numpy()]
    counts: Counter[str] = Counter()
    for form, word in zip(folded, words, strict=True):
        for start in range(0, len(form), _LONGEST):
            counts[form[start : start + _LONGEST]] += word.frequency
    learned = learner.learn(
        counts.most_common(),
        most,
        reserved_tokens=[],
        upper_thresh=max(words[min(most // 8, len(words) - 1)].frequency, 2),
        lower_thresh=1,
        num_iterations=2,
        max_unique_chars=1 << 20,
        joiner=JOINER,
    )
    characters = {prefix + each for form in folded for each in form for prefix in ("", JOINER)}
    frequencies = Counter(dict.fromkeys({*learned, *characters} - {JOINER}, 1))
    draft = SubwordVocabulary([Word(piece, 1) for piece in frequencies])
    split = draft.split(
        tf.RaggedTensor.from_row_splits(folded, tf.range(len(folded) + 1, dtype=tf.int64))
    )
    for pieces, word in zip(split.to_list(), words, strict=True):
        for piece in pieces:
            if (spelling := piece.decode()) in frequencies:  # and is not TOO_LONG
                frequencies[spelling] += word.frequency
    spellings = dict(zip(folded, (word.spelling for word in words), strict=True))
    ranked = sorted(frequencies, key=lambda piece: (-frequencies[piece], piece))
    return [Word(spellings.get(piece, piece), frequencies[piece]) for piece in ranked]
