"""How each figure is named, written and explained, in the terminal and in the report."""

from typing import NamedTuple


class Measure(NamedTuple):
    title: str
    style: str  # as `format` takes it
    meaning: str  # with its unit, and which way is better


_HIGHER, _LOWER = "Higher is better.", "Lower is better."
_SHARE_KEPT = "that the model's reply also holds, exactly as written, in percent. " + _HIGHER

CORRECTNESS = {
    "exact_match": Measure(
        "Exact match", ".1%", f"Replies that are the true one to the letter, in percent. {_HIGHER}"
    ),
    "bleu": Measure(
        "BLEU",
        ".1f",
        f"Runs of one to four words shared with the true replies, from 0 to 100. {_HIGHER}",
    ),
    "chrf": Measure("chrF", ".1f", f"The same for runs of letters, from 0 to 100. {_HIGHER}"),
    "numbers_right": Measure("Numbers right", ".1%", f"The true reply's numbers {_SHARE_KEPT}"),
    "links_right": Measure("Links right", ".1%", f"Its links and email addresses {_SHARE_KEPT}"),
    "names_right": Measure(
        "Names right", ".1%", f"Its words with a capital of their own {_SHARE_KEPT}"
    ),
    "bits_per_byte": Measure(
        "Bits per byte",
        ".3f",
        "How surprised the model is by the true replies, in bits for each byte of them, whatever "
        f"its vocabulary. A model of whole words is not charged for capitals or spacing. {_LOWER}",
    ),
}
ANSWERING = {
    "threshold": Measure(
        "Threshold",
        ".2f",
        "The confidence, from 0 to 1, below which it declines. Higher is more cautious.",
    ),
    "right": Measure("Right", ".1%", f"Questions that got their own answer, in percent. {_HIGHER}"),
    "wrong": Measure("Wrong", ".1%", f"Questions that got another answer, in percent. {_LOWER}"),
    "declined": Measure("Declined", ".1%", f"Questions that got none, in percent. {_LOWER}"),
    "outside_declined": Measure(
        "Outside declined",
        ".1%",
        f"Questions outside the FAQ that got no answer, in percent. {_HIGHER}",
    ),
}
REPLIES = {
    "median_length": Measure(
        "Median length", ".1f", "Words and marks in the middle reply. Neither way is better."
    ),
    "mean_length": Measure("Mean length", ".1f", "The same, on average. Neither way is better."),
    "diversity": Measure(
        "Diversity", ".3f", f"Different words over all words, from 0 to 1. {_HIGHER}"
    ),
    "specificity": Measure(
        "Specificity",
        ".3f",
        f"This toolkit's score of detail, from 0 to 1, which repetition does not raise. {_HIGHER}",
    ),
    "distinct_2": Measure(
        "Distinct-2", ".3f", f"Different pairs of words over all pairs, from 0 to 1. {_HIGHER}"
    ),
    "commonest_share": Measure(
        "Commonest reply", ".1%", f"Replies that are the commonest one, in percent. {_LOWER}"
    ),
    "looping_share": Measure(
        "Looping", ".1%", f"Replies that hold a run of three words twice, in percent. {_LOWER}"
    ),
}
LIKELIHOOD = {
    "perplexity": Measure(
        "Perplexity",
        ".2f",
        f"Tokens that the model in effect chooses among, at each step of a true reply. {_LOWER}",
    ),
    "unknown_share": Measure(
        "Unknown words",
        ".2%",
        f"Tokens of the true replies that its vocabulary lacks, in percent. {_LOWER}",
    ),
    "true_reply_first": Measure(
        "True reply first of 10",
        ".1%",
        "How often the prompt raises the true reply's probability more than that of nine replies "
        f"from other conversations, in percent. Chance is 10%. {_HIGHER}",
    ),
}
