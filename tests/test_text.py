import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, strategies

from seq2seq_ctx.examples import END, UNKNOWN
from seq2seq_ctx.text.history import split_turns
from seq2seq_ctx.text.nfkc import nfkc
from seq2seq_ctx.text.normalize import detokenize, tokenize
from seq2seq_ctx.text.sequences import PackedTurns
from seq2seq_ctx.text.vocabulary import Vocabulary, count_words
from seq2seq_ctx.text.window import average_context, context_window


def tokens_of(text):
    return [token.decode() for token in tokenize(tf.constant([text])).to_list()[0]]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("I don’t KNOW…", ["I", "don", "'t", "KNOW", "..."]),
        ("Wait—no. . . ma'am", ["Wait", "--", "no", "...", "ma'am"]),
        ("cafe\u0301\u00a0Привет नमस्ते", ["café", "Привет", "नमस्ते"]),
        ("ok👍🏽👩‍👧🇫🇷", ["ok", "👍🏽", "👩‍👧", "🇫🇷"]),
        (b"a\xffb", ["a", "\ufffd", "b"]),
        (" \t\r\ufeff", []),
    ],
)
def test_tokens(text, tokens):
    assert tokens_of(text) == tokens


@pytest.mark.parametrize(
    "text",
    [
        "I don't know.",
        'She said "get \'em all" and left... Good-bye!',
        "It's $3.50 (or 1,000 cents) at 10:30, isn't it?",
        "Wait -- we're goin' home, sir.",
        "<laughter>",
    ],
)
def test_ordinary_text_survives_the_round_trip(text):
    assert detokenize(tf.constant([[*tokens_of(text), "", ""]])).numpy()[0].decode() == text


def test_vocabulary_counts_without_case_and_writes_with_it():
    texts = tf.constant(["The cat and I saw London.", "The cat? Yes, the cat.", "Écoute."])
    words = count_words([texts[:1], texts[1:]], most=100)
    assert words[:3] == [(".", 3), ("cat", 3), ("the", 3)]
    vocabulary = Vocabulary(words)
    ids = vocabulary.encode(tokenize(tf.constant(["écoute. THE CAT and i saw london? yes", "dog"])))
    assert ids[1].numpy().tolist() == [UNKNOWN]
    text = vocabulary.to_text(ids.to_tensor(END)[None]).numpy()[0, 0].decode()
    assert text == "Écoute. The cat and I saw London? Yes"


def test_missing_turns_are_not_averaged_in():
    vectors = tf.constant([[100.0], [1.0], [2.0], [3.0], [4.0], [5.0]])
    window = context_window(tf.constant([1, 1, 1]), tf.constant([1, 2, 5]), size=4)
    np.testing.assert_allclose(average_context(vectors, window), [[1.0], [1.5], [3.5]])


def test_sources_lose_their_oldest_words_targets_their_end_and_utterances_their_middle():
    turns = PackedTurns(tf.ragged.constant([[5, 6], [], list(range(10, 20))]))
    window = context_window(tf.constant([0, 0]), tf.constant([1, 2]), size=4)
    assert turns.joined(window, 4).ids.numpy().tolist() == [[5, 6, END, END], [17, 18, 19, END]]
    assert turns.targets(4).lengths.numpy().tolist() == [3, 1, 4]
    assert turns.targets(4).ids[2].numpy().tolist() == [10, 11, 12, 13]
    assert turns.utterances(5).ids[2].numpy().tolist() == [10, 11, 12, 13, 19]


def test_served_dialogues_split_into_turns():
    history = split_turns(tf.constant(["a\n\nb\nc\nd\n", "", " \n\r\n", "e"]))
    assert history.recent(3).texts.numpy().tolist() == [b"b", b"c", b"d", b"", b" ", b"e"]
    assert history.recent(3).last.numpy().tolist() == [2, 3, 4, 5]
    assert history.own(2).texts.numpy().tolist() == [b"a", b"c", *[b""] * 6]


SCRIPTS = "aZé9ЖжकमीЁ中🙂'’\"-.,?!() \t\u00a0"


@given(strategies.text(SCRIPTS, max_size=30))
def test_tokenising_loses_no_letter_in_any_batch(text):
    (tokens,) = tokenize(tf.constant([text])).to_list()
    joined = b" ".join(tokens).decode()
    assert [c for c in joined if c.isalnum() or c == "🙂"] == [
        c for c in text if c.isalnum() or c == "🙂"
    ]
    assert all(token and token == token.strip() for token in tokens)
    assert tokenize(tf.constant(["Hi", text, ""])).to_list()[1] == tokens


@given(strategies.binary(max_size=30))
def test_any_bytes_give_valid_utf8(content):
    for token in tokenize(tf.constant([content])).values.numpy():
        assert token.decode()


def assert_normalised_as_python_does(texts):
    ours = [text.decode() for text in nfkc(tf.constant(texts, tf.string)).numpy()]
    assert ours == [unicodedata.normalize("NFKC", text) for text in texts]


def test_every_character_is_normalised_as_python_does_whole_and_decomposed():
    known = [c for c in map(chr, range(0x110000)) if unicodedata.category(c) not in "Cn Cs Co"]
    assert_normalised_as_python_does([*known, *(unicodedata.normalize("NFD", c) for c in known)])


# Bases, marks of several classes, Hangul letters, vowel signs that compose, and other forms.
TRICKY = (
    "aeoαｶ가 \u0301\u0302\u0323\u031b\u0345\u0344\u0338\u1100\u1161\u11a8\u0cc6\u0cc2\u0cd5ﾞﬁ¨=ệ"
)


@given(strategies.lists(strategies.text(TRICKY, max_size=8), max_size=20))
def test_any_run_of_marks_is_normalised_as_python_does(texts):
    assert_normalised_as_python_does(texts)


def test_token_past_the_limit_is_not_learned():
    words = count_words([tf.constant([f"{'a' * 1000} {'b' * 1001}"])], most=9)
    assert words == [("a" * 1000, 1)]
