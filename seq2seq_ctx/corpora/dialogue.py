"""The record that every reader produces."""

from typing import NamedTuple

SPLITS = ("train", "dev", "test")

ACTS = (
    "accept",
    "non-opinionated",
    "backchannel",
    "opinionated",
    "question",
    "summarize",
    "reject",
    "conventional",
    "non-verbal",
    "other",
)


class Dialogue(NamedTuple):
    """One whole conversation, which belongs to one split."""

    split: str
    turns: list[str]  # raw text, never blank
    acts: list[str]  # one of ACTS for each turn, or empty if the corpus has no labels
