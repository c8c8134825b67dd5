"""Fits the specificity score on labelled news sentences, and checks it on rated film reviews.

Usage: fit_specificity.py NEWS.tsv REVIEWS.tsv. Each has a header, then a number and a sentence.
"""

import json
import sys
from pathlib import Path

import numpy as np

from seq2seq_ctx.evaluation import specificity


def read(path):
    rows = [line.split("\t", 1) for line in Path(path).read_text("utf-8").splitlines()[1:]]
    return np.array([float(label) for label, _ in rows]), [sentence for _, sentence in rows]


def fit(inputs, labels):
    """Logistic regression by Newton's method."""
    weights = np.zeros(inputs.shape[1])
    for _ in range(25):
        p = 1 / (1 + np.exp(-inputs @ weights))
        weights -= np.linalg.solve(inputs.T * (p * (1 - p)) @ inputs, inputs.T @ (p - labels))
    return weights


def spearman(first, second):
    def ranks(values):
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        return (np.cumsum(counts) - counts / 2)[places]

    return np.corrcoef(ranks(first), ranks(second))[0, 1]


def main(news, reviews):
    labels, sentences = read(news)
    inputs = np.array([list(specificity.features(sentence).values()) for sentence in sentences])
    weights = fit(inputs, labels).round(4)
    coefficients = dict(zip(specificity.features(""), weights.tolist(), strict=True))
    Path(specificity.__file__).with_suffix(".json").write_text(json.dumps(coefficients) + "\n")
    print(f"{coefficients}\nnews accuracy {np.mean((inputs @ weights > 0) == labels):.3f}")
    ratings, sentences = read(reviews)
    for name, score in (("specificity", specificity.specificity), ("characters", len)):
        print(f"Spearman of {name}: {spearman(ratings, list(map(score, sentences))):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
