import dataclasses
import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings, strategies
from untrained import tiny_generator

from seq2seq_ctx.config.decoding import Decoding, resolve
from seq2seq_ctx.decoding.adjustments import NEVER, Adjustments
from seq2seq_ctx.decoding.blocklist import BlockList
from seq2seq_ctx.decoding.candidates import top_k
from seq2seq_ctx.decoding.constraints import Constraints, Said
from seq2seq_ctx.decoding.sampling import uniforms_for
from seq2seq_ctx.decoding.search import Frontier, Hypotheses, advance, length_penalty, search, start
from seq2seq_ctx.examples import END, START
from seq2seq_ctx.inference.repeats import said_before
from seq2seq_ctx.inference.responder import Responder
from seq2seq_ctx.layers.softmax import NextToken, Tail
from seq2seq_ctx.text.history import split_turns
from seq2seq_ctx.text.subwords import SubwordVocabulary
from seq2seq_ctx.text.vocabulary import Vocabulary, Word

A, B, C = 3, 4, 5


def plain(**changes):
    return dataclasses.replace(resolve(Decoding(), "greedy", {}), **{"min_length": 0} | changes)


def trigram_table(seed, size, sharpness=2.0):
    """Log-probabilities by the last two tokens, so that state must follow its beam."""
    logits = np.random.default_rng(seed).normal(0, sharpness, (size, size, size))
    return tf.nn.log_softmax(logits.astype(np.float32)).numpy()


def run_search(table, decoding, *, cutoffs=(), words=None, kind=Vocabulary, computed=None):
    size = len(table)
    words = words or [f"w{index}" for index in range(3, size)]
    vocabulary = kind([Word(word, 10**6 // 4**n + 1) for n, word in enumerate(words)])
    bounds = [*cutoffs, size]

    def step(tokens, before):
        log_probs = tf.gather_nd(table, tf.stack([before, tokens], axis=1))

        def tail(first, stop):
            def of_rows(rows):
                if computed is not None:
                    computed.append(len(rows))
                return tf.gather(log_probs[:, first:stop], rows)

            return Tail(
                range(first, stop), tf.reduce_logsumexp(log_probs[:, first:stop], axis=1), of_rows
            )

        tails = [tail(*pair) for pair in itertools.pairwise(bounds)]
        return NextToken(log_probs[:, : bounds[0]], tails), tokens

    constraints = Constraints(decoding, vocabulary)
    conversation = Said(*(tf.constant([x] * decoding.width) for x in ([END], [""], [False], False)))
    uniforms = uniforms_for(tf.constant(["key"]), decoding)
    found = search(
        step,
        tf.constant([START]),
        lambda ids: constraints.adjustments(ids, conversation),
        decoding,
        uniforms,
    )
    rows = zip(*(tensor[0].numpy() for tensor in found), strict=True)
    return [(tuple(ids[:n]), log_prob) for ids, n, log_prob, score in rows if score > NEVER / 2]


def log_prob(table, reply):
    tokens = [START, START, *reply, END]
    return sum(table[tuple(tokens[i : i + 3])] for i in range(len(tokens) - 2))


def every_reply(longest):
    return [r for n in range(longest + 1) for r in itertools.product([A, B, C], repeat=n)]


def grams(tokens, size):
    return [tuple(tokens[i : i + size]) for i in range(len(tokens) - size + 1)]


@settings(max_examples=12)
@given(seed=strategies.integers(0, 999), weight=strategies.sampled_from([0.0, 0.6, 1.5]))
def test_wide_beam_ranks_as_exhaustive_search_does(seed, weight):
    table = trigram_table(seed, 6)
    found = run_search(table, plain(beam_width=45, max_length=3, length_penalty=weight))
    expected = sorted(
        every_reply(3), key=lambda r: -log_prob(table, r) / ((5 + len(r)) / 6) ** weight
    )
    assert [reply for reply, _ in found] == expected
    np.testing.assert_allclose(
        [p for _, p in found], [log_prob(table, r) for r in expected], rtol=1e-5
    )


@pytest.mark.parametrize("seed", range(3))
def test_width_one_takes_the_likeliest_token_at_each_step(seed):
    table, tokens = trigram_table(seed, 9), [START, START]
    allowed = [END, *range(3, 9)]
    while (
        len(tokens) < 10 and (best := max(allowed, key=table[tokens[-2], tokens[-1]].item)) != END
    ):
        tokens.append(best)
    assert run_search(table, plain(max_length=8))[0][0] == tuple(tokens[2:])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"length_penalty": 1.0},
        {"block_ngrams": 2},
        {"top_k": 4},
        {"top_k": 4, "blocked_words": ("w3 w9", "w14 w4", "w5")},
    ],
)
def test_skipping_tails_never_changes_the_result(changes):
    decoding, computed = plain(beam_width=3, min_length=3, max_length=6, **changes), []
    for seed in range(6):
        table = trigram_table(seed, 16, sharpness=4.0)
        whole = run_search(table, decoding)
        assert whole == run_search(table, decoding, cutoffs=(8, 13), computed=computed)
    assert 0 < sum(computed) < 3 * len(computed)


@pytest.mark.parametrize(
    ("changes", "allowed"),
    [
        ({"min_length": 3}, lambda r: len(r) >= 3),
        ({"block_ngrams": 1}, lambda r: len(set(r)) == len(r)),
        ({"block_ngrams": 2}, lambda r: len(set(grams(r, 2))) == len(grams(r, 2))),
        ({"block_ngrams": 3}, lambda r: len(set(grams(r, 3))) == len(grams(r, 3))),
        (
            {"blocked_words": ("W3", "w4 w5", "absent")},
            lambda r: A not in r and (B, C) not in grams(r, 2),
        ),
    ],
)
def test_bans_remove_exactly_what_they_name(changes, allowed):
    decoding = plain(beam_width=121, max_length=4, **changes)
    found = run_search(trigram_table(0, 6), decoding)
    assert {reply for reply, _ in found} == set(filter(allowed, every_reply(4)))


def test_profanity_is_blocked_unless_asked_for_and_lookalikes_are_not():
    table, words = trigram_table(0, 6), ["Bullshit", "class", "cocktail"]
    for blocking, expected in [(True, {B, C}), (False, {A, B, C})]:
        found = run_search(
            table, plain(beam_width=4, max_length=1, block_profanity=blocking), words=words
        )
        assert {token for reply, _ in found for token in reply} == expected


def test_block_list_holds_plurals_and_spares_harmless_words():
    blocked = "Pakis trannys sheenies whiteys negros spazzes dickheads 'fags bullshit fokking"
    harmless = "Fukuoka Fokker Lesbos slant injunction niggling spices assess Scunthorpe Wankel"
    holds = BlockList(Decoding(), Vocabulary([Word("a", 1)])).holds
    assert holds(tf.constant(blocked.split())).numpy().all()
    assert not holds(tf.constant(harmless.split())).numpy().any()


@pytest.mark.parametrize(
    ("entry", "holding", "free"),
    [
        ("shut up", ["Oh, SHUT  up!", b"\xff shut up"], ["shut upstairs", "shutup"]),
        ("don't", ["I don’t.", " don 't"], ["don", "donut"]),
        ("c++", ["I like C++."], ["abc++", "c+"]),
        ("笨蛋", ["你是笨蛋吗"], ["笨"]),
    ],
)
def test_blocked_phrase_is_matched_as_text(entry, holding, free):
    holds = BlockList(Decoding(blocked_words=(entry,)), Vocabulary([Word("a", 1)])).holds
    assert holds(tf.constant(holding + free)).numpy().tolist() == [
        x in holding for x in holding + free
    ]


def test_no_run_of_pieces_spells_a_blocked_word():
    decoding = plain(beam_width=40, max_length=3, blocked_words=("tea",))
    pieces = {A: "sh", B: "##it", C: "##ea"}, {A: "t", B: "##e", C: "##a"}
    for words, run in zip(pieces, [(A, B), (A, B, C)], strict=True):
        table = trigram_table(0, 6)
        found = run_search(table, decoding, words=list(words.values()), kind=SubwordVocabulary)
        assert {r for r, _ in found} == {r for r in every_reply(3) if run not in grams(r, len(run))}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"top_k": 3}, [0.5, 0.3, 0.2]),
        ({"top_k": 2}, [0.625, 0.375, 0]),
        ({"top_k": 3, "top_p": 0.7}, [0.625, 0.375, 0]),
        ({"top_k": 3, "temperature": 0.5}, [25 / 38, 9 / 38, 4 / 38]),
    ],
)
def test_samples_follow_the_cut_distribution(changes, expected):
    table = np.broadcast_to(np.log([1e-9, 1e-9, 1e-9, 0.5, 0.3, 0.2], dtype=np.float32), (6, 6, 6))
    found = run_search(table, plain(beam_width=4000, min_length=1, max_length=1, **changes))
    shares = np.bincount([reply[0] for reply, _ in found], minlength=6)[3:] / 4000
    np.testing.assert_allclose(shares, expected, atol=0.025)


@pytest.mark.parametrize("width", [30, 2000, 2003])
def test_blocked_top_k_equals_the_stock_one(width):
    scores = tf.random.stateless_normal([5, width], [1, 2]) + tf.linspace(0.0, 3.0, width)
    np.testing.assert_array_equal(top_k(scores, 7), tf.math.top_k(scores, 7))


@pytest.mark.parametrize(
    ("logits", "lengths", "expected"),
    [
        (
            {(0, 2): 1.9, (0, 3): 2.1, (1, 3): 3.1, (1, 4): 0.9},
            [2, 2, 2],
            [[3, 3, 2], [1, 0, 0], [3, 3, 3], [-1.31852, -1.88075, -2.08075]],
        ),
        (
            {(0, 2): 1.1, (1, 2): 1.0, (2, 2): 1.0},
            [2, 1, 2],
            [[0, 2, 2], [1, 0, 2], [1, 3, 3], [-1.09861, -1.94517, -2.00350]],
        ),
        (
            {(0, 0): 1.9, (0, 3): 2.1, (1, 3): 3.1, (1, 4): 0.9},
            [2, 2, 2],
            [[3, 3, 0], [1, 0, 0], [3, 3, 2], [-1.31852, -1.88075, -2.08075]],
        ),
    ],
)
def test_one_step_gives_tf_seq2seqs_vectors(logits, lengths, expected):
    table = np.full((3, 5), 1e-4, np.float32)
    table[tuple(zip(*logits, strict=True))] = list(logits.values())
    prior, tokens = tf.fill([3], -np.log(3, dtype=np.float32)), [A * (n == 2) for n in lengths]
    beams = Hypotheses(tf.fill([3, 2], A), tf.constant(lengths), prior, prior)
    beams, tokens, parents, _ = advance(
        Frontier(beams, tf.constant(tokens), tf.range(3), tf.zeros(3)),
        lambda _, state: (NextToken(tf.nn.log_softmax(table)), state),
        lambda ids: Adjustments(np.zeros(5, np.float32), ids, tf.zeros([3, 2])),
        plain(beam_width=3, length_penalty=0.6),
    )
    np.testing.assert_allclose(
        [tokens, parents, beams.lengths, beams.log_probs], expected, atol=1e-4
    )


def test_length_penalty_gives_tf_seq2seqs_vector():
    np.testing.assert_allclose(length_penalty([1, 2, 3], 0.6), [1, 1.0969027, 1.1884017], rtol=1e-6)


def test_beams_follow_their_parents_as_in_tf_seq2seqs_vector():
    chosen, parents = [[1, 2, 3], [4, 5, 6], [7, 8, 9]], [[0, 0, 0], [0, 1, 1], [2, 1, 2]]
    decoding = plain(beam_width=3)
    frontier = start(tf.zeros(1), decoding)
    for time, (ids, rows) in enumerate(zip(chosen, parents, strict=True)):
        table = np.full((3, 10), -1e4, np.float32)
        table[rows, ids] = np.array([-1, -2, -3]) * (time + 1) - frontier.beams.scores.numpy()[rows]
        frontier = advance(
            frontier,
            lambda _, state, table=table: (NextToken(tf.constant(table)), state),
            lambda ids: Adjustments(np.zeros(10, np.float32), ids, tf.zeros_like(ids, tf.float32)),
            decoding,
        )
    assert frontier.beams.ids.numpy().T.tolist() == [[2, 2, 2], [6, 5, 6], [7, 8, 9]]


def test_reply_that_was_said_before_is_told_from_one_that_was_not():
    turns = "Hi.\nI teach. So what do you do for a living?\nI bake bread. How are you?"
    replies = {
        "i teach, so what do you do for a living": True,
        "Nice! Do you bake for a living? I do.": True,
        "I bake bread! How are you?": True,
        "I bake bread.": True,
        "Fine. How are you?": False,
        "I teach for a living.": False,
        "Hi.": False,
    }
    found = said_before(split_turns(tf.constant([turns, "Tea?"])), tf.constant([list(replies)] * 2))
    assert found.numpy().tolist() == [list(replies.values()), [False] * 7]


def test_samples_that_outlast_the_awaited_share_are_dropped_and_the_rest_unchanged():
    table, decoding = trigram_table(0, 6, 0.5), plain(beam_width=20, top_k=6, max_length=30)
    every = run_search(table, decoding)
    fifteenth = sorted(len(ids) for ids, _ in every)[14]
    early = [reply for reply in every if len(reply[0]) <= fifteenth]
    assert len(early) < len(every)
    assert run_search(table, dataclasses.replace(decoding, awaited=0.75)) == early


def test_merit_is_the_log_probability_less_the_generic_share_and_the_costs():
    generator, prompt = tiny_generator({"context.enabled": False}), "w1 w2 w3"
    generator.model.softmax.start_from(np.log([0.3, 1e-9, 1e-9, 0.5, *[0.001] * 199]))
    decoding = plain(beam_width=30, top_k=3, temperature=2, min_length=1, max_length=3)
    decoding = dataclasses.replace(decoding, generic_penalty=0.6, said_before_penalty=7.0)
    responder = Responder(generator)
    found = responder.searcher(decoding)(tf.constant([f"w0\n{prompt}"])).found
    texts, lengths = generator.vocabulary.to_text(found.ids)[0], found.lengths[0].numpy()
    own, anywhere = (responder.score(tf.fill([30], x), texts)["score"] for x in (prompt, ""))
    repeats = np.array([text.lower() == b"w0" for text in texts.numpy()])
    assert 0 < repeats.mean() < 1
    assert 0 < np.mean(lengths == 3) < 1
    merits = own - 0.6 * anywhere - 7 * repeats - 200 * (lengths == 3)
    np.testing.assert_allclose(found.scores[0], merits, atol=1e-4)
    assert np.diff(merits).max() < 1e-4
