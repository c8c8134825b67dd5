import dataclasses
import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings, strategies

from seq2seq_ctx.config.decoding import Decoding, resolve
from seq2seq_ctx.decoding.adjustments import NEVER, Adjustments
from seq2seq_ctx.decoding.candidates import top_k
from seq2seq_ctx.decoding.constraints import Constraints, Said
from seq2seq_ctx.decoding.sampling import uniforms_for
from seq2seq_ctx.decoding.search import Frontier, Hypotheses, advance, length_penalty, search, start
from seq2seq_ctx.examples import END, START
from seq2seq_ctx.layers.softmax import NextToken, Tail
from seq2seq_ctx.text.vocabulary import Vocabulary, Word

A, B, C = 3, 4, 5


def plain(**changes):
    return dataclasses.replace(resolve(Decoding(), "greedy", {}), **{"min_length": 0} | changes)


def trigram_table(seed, size, sharpness=2.0):
    """Log-probabilities by the last two tokens, so that state must follow its beam."""
    logits = np.random.default_rng(seed).normal(0, sharpness, (size, size, size))
    return tf.nn.log_softmax(logits.astype(np.float32)).numpy()


def run_search(
    table, decoding, *, cutoffs=(), prompt=(END,), own=(END,), words=None, computed=None
):
    size = len(table)
    words = words or [f"w{index}" for index in range(3, size)]
    vocabulary = Vocabulary([Word(word, 10**6 // 4**n + 1) for n, word in enumerate(words)])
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
    words, own, unsteered = (tf.constant([row] * decoding.width) for row in (prompt, own, False))
    conversation = Said(
        words, constraints.bonuses(words, tf.ones_like(words), False), own, unsteered
    )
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
        {"topic_weight": 0.6, "rarity_weight": 0.2, "repeat_penalty": 1.0},
        {"top_k": 4},
        {"top_k": 4, "common_words": 8, "topic_weight": 0.5},
    ],
)
def test_skipping_tails_never_changes_the_result(changes):
    decoding, computed = plain(beam_width=3, min_length=3, max_length=6, **changes), []
    for seed in range(6):
        table = trigram_table(seed, 16, sharpness=4.0)
        whole = run_search(table, decoding, prompt=(14, 9, 14, END))
        assert whole == run_search(
            table, decoding, prompt=(14, 9, 14, END), cutoffs=(8, 13), computed=computed
        )
    assert 0 < sum(computed) < 3 * len(computed)


@pytest.mark.parametrize(
    ("changes", "allowed"),
    [
        ({"min_length": 3}, lambda r: len(r) >= 3),
        ({"echo_penalty": 1e9}, lambda r: not {(END, A), (A, C)} & set(grams((END, *r), 2))),
        ({"block_ngrams": 1}, lambda r: len(set(r)) == len(r)),
        ({"block_ngrams": 2}, lambda r: len(set(grams(r, 2))) == len(grams(r, 2))),
        (
            {"blocked_words": ("W3", "w4 w5", "absent")},
            lambda r: A not in r and (B, C) not in grams(r, 2),
        ),
        (
            {"block_own_ngrams": 4},
            # A reply of the greatest length has to end, whatever that repeats.
            lambda r: (
                not {(END, A, B, END), (END, C, C, A), (C, C, A, END)}
                & set(grams((END, *r, END)[:5], 4))
            ),
        ),
    ],
)
def test_bans_remove_exactly_what_they_name(changes, allowed):
    decoding = plain(beam_width=121, max_length=4, **changes)
    own = (END, END, END, A, B, END, C, C, A, END)
    found = run_search(trigram_table(0, 6), decoding, prompt=(A, C, END), own=own)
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
    constraints = Constraints(Decoding(), Vocabulary([Word("a", 1)]))
    assert constraints.blocks(tf.constant(blocked.split())).numpy().all()
    assert not constraints.blocks(tf.constant(harmless.split())).numpy().any()


def test_topic_bonus_brings_in_a_rare_prompt_word_once_and_leaves_log_probs_true():
    table = trigram_table(1, 14, sharpness=0.5)
    decoding = plain(min_length=4, max_length=4)
    assert 13 not in run_search(table, decoding, prompt=(13, END))[0][0]
    ((reply, found),) = run_search(
        table, dataclasses.replace(decoding, topic_weight=2), prompt=(13, END)
    )
    assert reply.count(13) == 1
    assert found == pytest.approx(log_prob(table, reply), rel=1e-5)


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


def test_rare_words_are_written_only_if_the_prompt_has_them():
    decoding = plain(beam_width=60, top_k=12, min_length=4, max_length=4, common_words=8)
    found = run_search(trigram_table(2, 14, sharpness=0.5), decoding, prompt=(11, END))
    assert {token for reply, _ in found for token in reply} == {3, 4, 5, 6, 7, 11}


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


def test_speakers_own_words_are_disfavoured_and_the_prompts_favoured():
    vocabulary = Vocabulary([Word("the", 10**6), *(Word(word, 1) for word in "abc")])
    words, ages = tf.constant([[4, 5, 6, 3]]), tf.constant([[3, 2, 1, 1]])
    bonuses = Constraints(Decoding(), vocabulary).bonuses(words, ages, False)
    assert np.sign(bonuses[0]).tolist() == [0, -1, 1, 0]
