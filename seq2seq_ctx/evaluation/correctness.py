"""Whether a model's replies are the true ones, by measures that suit any kind of model."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from sacrebleu import BLEU, CHRF

from seq2seq_ctx.corpora.own import one_line
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.data.pipeline import reply_places
from seq2seq_ctx.examples import UNKNOWN
from seq2seq_ctx.inference.answering import FaqSignatures
from seq2seq_ctx.inference.batches import MAX_REPLY_BYTES
from seq2seq_ctx.inference.bot import Bot, Reply
from seq2seq_ctx.inference.signatures import Signatures

_HISTORY = 100  # turns; no model reads more
_WORST = 10
_FACTS = re.compile(
    r"(?P<links>(?:https?://|www\.)\S*[\w/=]|(?<![\w.+-])[\w.+-]+@[\w.-]*\w)"
    r"|(?P<numbers>\d+(?:[.,:/-]\d+)*)|(?P<names>[^\W\d_]{2,})|(?P<stop>[.!?:]\s)"
)
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")


class Case(NamedTuple):
    history: list[str]
    truth: str


class Judged(NamedTuple):
    figures: dict[str, Any]
    replies: list[Reply]
    merits: dict[str, np.ndarray]  # of each reply by some of the measures; higher is better


def cases_of(test: Dialogues, most: int | None) -> list[Case]:
    """Each learned reply with the true turns before it, or `most` of them drawn at random."""
    conversations = test.first(test.size)
    texts = [text.decode() for text in conversations.values.numpy()]
    places, owners = reply_places(conversations, test.learned(tf.range(test.size)))
    spans = np.stack([tf.gather(conversations.row_starts(), owners), places], axis=1)
    drawn = np.sort(np.random.default_rng(0).permutation(len(spans))[:most])
    return [
        Case(texts[max(start, end - _HISTORY) : end], texts[end]) for start, end in spans[drawn]
    ]


def facts(text: str) -> dict[str, set[str]]:
    """A name is a word with a capital that is not there just to open a sentence."""
    found: dict[str, set[str]] = {"numbers": set(), "links": set(), "names": set(), "words": set()}
    opening = True
    for match in _FACTS.finditer(text):
        if match.lastgroup == "names":
            capitals = match[0][1:] if opening else match[0]
            found["words"].add(match[0])
            found["names"].update([match[0]] if capitals != capitals.lower() else [])
        elif match.lastgroup != "stop":
            found[str(match.lastgroup)].add(match[0])
        opening = match.lastgroup == "stop"
    return found


def judge(
    functions: Signatures | FaqSignatures,
    cases: Sequence[Case],
    decoding: str,
    outside: Sequence[str] = (),
) -> Judged:
    """`outside` has questions that an FAQ should decline."""
    bot, truths = Bot(functions), [case.truth for case in cases]
    replies = bot.reply_batch([case.history for case in cases], decoding)
    texts = [one_line(reply.text) for reply in replies]
    exact = np.array([text == truth for text, truth in zip(texts, truths, strict=True)])
    chrf = CHRF()
    alike = np.array(
        [chrf.sentence_score(x, [y]).score for x, y in zip(texts, truths, strict=True)]
    )
    tokenizer = "zh" if 2 * sum(bool(_UNSPACED.search(x)) for x in truths) > len(truths) else None
    figures: dict[str, Any] = {
        "exact_match": float(exact.mean()),
        "bleu": BLEU(tokenize=tokenizer, force=True).corpus_score(texts, [truths]).score,
        "chrf": chrf.corpus_score(texts, [truths]).score,
        **_facts_right(texts, truths),
    }
    merits, badness = {"chrf": alike}, 100 - alike
    if isinstance(functions, FaqSignatures):
        figures |= _faq_figures(functions, replies, truths, bot.reply_batch(outside))
        # A wrong answer is worse than none, and the surer the worse.
        badness = np.array([x.score + 1 if x.answered else 1 - x.score for x in replies])
    else:
        bits, sizes = _bits(functions, bot, cases)
        figures["bits_per_byte"] = float(bits.sum() / max(sizes.sum(), 1))
        merits["bits_per_byte"] = -bits
    worst = [n for n in np.argsort(-badness, kind="stable") if not exact[n]][:_WORST]
    figures["worst"] = [
        {"prompt": cases[n].history[-1], "truth": truths[n], "reply": texts[n]} for n in worst
    ]
    return Judged(figures, replies, merits)


def _facts_right(texts: Sequence[str], truths: Sequence[str]) -> dict[str, Any]:
    """A kind that no true reply has is left out."""
    pairs = [(facts(x), facts(y)) for x, y in zip(texts, truths, strict=True)]
    figures: dict[str, Any] = {}
    for kind, sought_among in (("numbers", "numbers"), ("links", "links"), ("names", "words")):
        if count := sum(len(true[kind]) for _, true in pairs):
            right = sum(len(true[kind] & given[sought_among]) for given, true in pairs)
            figures |= {f"{kind}_right": right / count, f"{kind}_count": count}
    return figures


def _bits(functions: Signatures, bot: Bot, cases: Sequence[Case]) -> tuple[np.ndarray, np.ndarray]:
    """Of each true reply, whose end counts as a byte. One that is too long to score has none.

    A word that a model can neither write nor copy is also charged 8 bits for each of its bytes.
    """
    sizes = np.array([len(case.truth.encode()) + 1 for case in cases])
    sizes, bits = np.where(sizes <= MAX_REPLY_BYTES, sizes, 0), np.zeros(len(cases))
    scored = [case for case, size in zip(cases, sizes, strict=True) if size]
    nats = bot.score_batch([x.history for x in scored], [x.truth for x in scored])
    generator = functions.models.generator
    tokens = generator.vocabulary.tokens(tf.constant([x.truth for x in scored], tf.string))
    unknown = tf.ragged.boolean_mask(tokens, generator.vocabulary.encode(tokens) == UNKNOWN)
    reach, spelled = generator.config.copied_turns, []
    for case, words in zip(scored, unknown.to_list(), strict=True):
        copyable = set(re.findall(r"\w+", " ".join(case.history[::-1][:reach]).lower()))
        spelled.append(sum(8 * len(x) for x in words if x.decode().lower() not in copyable))
    bits[sizes > 0] = np.array(spelled) - np.array(nats) / math.log(2)
    return bits, sizes


def _faq_figures(
    functions: FaqSignatures, replies: Sequence[Reply], truths: Sequence[str], outside: list[Reply]
) -> dict[str, Any]:
    """The shares at its own threshold, and what they would be at each other."""

    def given(these: Sequence[Reply], threshold: float) -> np.ndarray:
        return np.array([x.score > 0 and x.score >= threshold for x in these])

    firsts = (one_line(x.nbest[0].text) if x.nbest else "" for x in replies)
    right = np.array([first == truth for first, truth in zip(firsts, truths, strict=True)])

    def shares(threshold: float) -> dict[str, float]:
        answered = given(replies, threshold)
        parts = {"right": answered & right, "wrong": answered & ~right, "declined": ~answered}
        parts |= {"outside_declined": ~given(outside, threshold)} if outside else {}
        return {"threshold": threshold} | {name: float(x.mean()) for name, x in parts.items()}

    return shares(functions.threshold) | {"trade_off": [shares(n / 50) for n in range(51)]}
