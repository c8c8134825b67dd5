"""BLEU and ROUGE of tokenised text, as tf-seq2seq defines them."""

from collections.abc import Sequence

import numpy as np
import sacrebleu

from seq2seq_ctx.compat.components import BleuMetricSpec, RougeMetricSpec
from seq2seq_ctx.compat.token_files import postprocess

Tokens = Sequence[str]


def text_metrics(
    specs: Sequence[BleuMetricSpec], outputs: Sequence[Tokens], targets: Sequence[Tokens]
) -> dict[str, float]:
    def texts(spec: BleuMetricSpec, side: Sequence[Tokens]) -> list[str]:
        markers = spec.sos_token, spec.eos_token
        return [postprocess(spec.separator.join(each), spec.postproc_fn, *markers) for each in side]

    figures = {}
    for spec in specs:
        sides = texts(spec, outputs), texts(spec, targets)
        if isinstance(spec, RougeMetricSpec):
            figures[spec.rouge_type] = rouge(spec.rouge_type, *sides)
        else:
            figures["bleu"] = bleu(*sides)
    return figures


def bleu(outputs: Sequence[str], targets: Sequence[str]) -> float:
    """Of the whole corpus, from 0 to 100: cased, unsmoothed and with no further tokenising."""
    scorer = sacrebleu.BLEU(tokenize="none", smooth_method="none", force=True)
    return scorer.corpus_score(outputs, [targets]).score if outputs else 0.0


def rouge(kind: str, outputs: Sequence[str], targets: Sequence[str]) -> float:
    """The mean over sentences, from 0 to 1. `kind` is such as "rouge_2/f_score"."""
    size, part = kind.removeprefix("rouge_").removesuffix("_score").split("/")
    pairs = zip(outputs, targets, strict=True)
    return float(np.mean([_rouge(size, ours.split(), true.split())[part] for ours, true in pairs]))


def _rouge(size: str, output: Tokens, target: Tokens) -> dict[str, float]:
    if size == "l":
        common, lengths = _longest_common(output, target), [len(output), len(target)]
    else:
        ours, true = (
            set(zip(*(side[shift:] for shift in range(int(size))), strict=False))
            for side in (output, target)
        )
        common, lengths = len(ours & true), [len(ours), len(true)]
    if not common:
        return dict.fromkeys("fpr", 0.0)
    precision, recall = (common / length for length in lengths)
    weight = (precision / recall) ** 2 if size == "l" else 1
    f_score = (1 + weight) * precision * recall / (recall + weight * precision)
    return {"f": f_score, "p": precision, "r": recall}


def _longest_common(first: Tokens, second: Tokens) -> int:
    above = [0] * (len(second) + 1)
    for token in first:
        row = [0]
        for place, other in enumerate(second):
            row.append(above[place] + 1 if token == other else max(row[-1], above[place + 1]))
        above = row
    return above[-1]
