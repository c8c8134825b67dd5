"""BERT's tokeniser, in ops that a stock TensorFlow Serving can run."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from seq2seq_ctx.examples import Sequences
from seq2seq_ctx.text.nfkc import without_accents
from seq2seq_ctx.text.normalize import fold_case, split_at, valid_utf8

MAX_PIECES = 64  # of one text, with the marks that open and close it
_WIDTHS = 32  # rows are padded to a multiple of this, so that JAX meets few shapes
_MAX_BYTES = 32 * MAX_PIECES
_ENGLISH_SHARE = 0.9  # of its pieces that are ASCII, from which an encoder knows no other script

_UNSEEN = r"[\p{Cc}\p{Cf}\p{Co}\x{FFFD}]"
_CHINESE = (
    r"\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2CEAF}\x{2F800}-\x{2FA1F}"
)
_WORD_BY_ITSELF = rf"[[:punct:]\pP{_CHINESE}]"


class WordPieces:
    def __init__(self, description: Mapping[str, Any]) -> None:
        """Takes the contents of a tokenizer.json."""
        import tensorflow_text as tf_text

        model, normalizer = description["model"], description["normalizer"]
        self._uncased, accents = normalizer["lowercase"], normalizer["strip_accents"]
        self._unaccented = self._uncased if accents is None else accents
        ids = model["vocab"]
        self.english = sum(map(str.isascii, ids)) > _ENGLISH_SHARE * len(ids)
        self._opening, self._closing = ids["[CLS]"], ids["[SEP]"]
        entries = tf.lookup.KeyValueTensorInitializer(
            list(ids), tf.constant(list(ids.values()), tf.int64)
        )
        self.tables = [tf.lookup.StaticHashTable(entries, -1)]
        self._tokenizer = tf_text.WordpieceTokenizer(
            self.tables[0],
            model["continuing_subword_prefix"],
            max_bytes_per_word=model["max_input_chars_per_word"],
            token_out_type=tf.int32,
            unknown_token=model["unk_token"],
        )

    def __call__(self, texts: tf.Tensor) -> Sequences:
        """The ids of [N] texts. A long one keeps its start."""
        texts = tf.strings.regex_replace(opening_of(texts), r"[\t\n\r\pZ]", " ")
        texts = tf.strings.regex_replace(texts, _UNSEEN, "")
        texts = without_accents(texts) if self._unaccented else texts
        texts = fold_case(texts) if self._uncased else texts
        words = split_at(tf.strings.regex_replace(texts, _WORD_BY_ITSELF, r" \0 "), "")
        pieces = words.with_values(self._tokenizer.tokenize(words.values)).merge_dims(1, 2)
        return framed(pieces, self._opening, self._closing)


def opening_of(texts: tf.Tensor) -> tf.Tensor:
    return valid_utf8(tf.strings.substr(texts, 0, _MAX_BYTES))


def framed(pieces: tf.RaggedTensor, opening: int, closing: int) -> Sequences:
    """[N, pieces] ids, cut to the limit and set between the marks that open and close a text."""
    counts = tf.minimum(tf.cast(pieces.row_lengths(), tf.int32), MAX_PIECES - 2)
    width = (tf.reduce_max(tf.pad(counts, [[0, 1]])) + 1) // _WIDTHS * _WIDTHS + _WIDTHS
    ids = pieces.to_tensor(shape=[tf.size(counts), width - 1])
    ids = tf.where(tf.range(width - 1) < counts[:, None], ids, closing)
    return Sequences(tf.pad(ids, [[0, 0], [1, 0]], constant_values=opening), counts + 2)
