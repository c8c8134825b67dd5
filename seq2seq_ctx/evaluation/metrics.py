"""Measures of a set of replies, and bootstrap intervals for the difference between two models."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from seq2seq_ctx.evaluation.specificity import specificity

_RESAMPLES = 1000


class Measured(NamedTuple):
    """One reply, with what the measures need of it."""

    words: tuple[str, ...]
    specificity: float


def measured(reply: str) -> Measured:
    """Words are counted alike for every model, whatever its own tokeniser."""
    return Measured(
        tuple(re.findall(r"[^\W_]+|'[a-z]+|[^\w\s]", reply.lower())), specificity(reply)
    )


def reply_metrics(replies: Sequence[Measured]) -> dict[str, float]:
    """Diversity is the paper's: different words over all words. It falls as the set grows."""
    texts = [reply.words for reply in replies]
    return {
        "median_length": float(statistics.median(map(len, texts))),
        "mean_length": statistics.fmean(map(len, texts)),
        "diversity": _distinct(texts, 1),
        "specificity": statistics.fmean(reply.specificity for reply in replies),
        "distinct_2": _distinct(texts, 2),
        "commonest_share": max(Counter(texts).values()) / len(texts),
        "looping_share": statistics.fmean(len(set(_grams(t, 3))) < len(t) - 2 for t in texts),
    }


def paired_bootstrap(
    count: int, differences: Callable[[np.ndarray], dict[str, float]]
) -> dict[str, dict[str, float]]:
    """95% intervals for `differences`, a function of which of `count` items are drawn.

    Drawing an item twice biases measures such as diversity, so each interval is the spread of
    the resamples placed around the observed difference.
    """
    draws = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    resamples = [differences(draw) for draw in draws]
    intervals = {}
    for name, observed in differences(np.arange(count)).items():
        values = np.array([resample[name] for resample in resamples])
        low, high = observed + np.percentile(values - np.median(values), [2.5, 97.5])
        intervals[name] = {"difference": float(observed), "low": float(low), "high": float(high)}
    return intervals


def _grams(words: tuple[str, ...], size: int) -> list[tuple[str, ...]]:
    return [words[start : start + size] for start in range(len(words) - size + 1)]


def _distinct(texts: Sequence[tuple[str, ...]], size: int) -> float:
    grams = [gram for text in texts for gram in _grams(text, size)]
    return len(set(grams)) / max(len(grams), 1)
