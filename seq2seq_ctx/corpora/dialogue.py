"""The record that every reader produces."""

from collections.abc import Sequence
from typing import NamedTuple

SPLITS = ("train", "dev", "test")
FIELDS = ("turns", "acts", "speakers")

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

_EVERYDAY_NAMES = {
    "acceptance": "accept",
    "statement": "non-opinionated",
    "opinion": "opinionated",
    "rejection": "reject",
}


def act_names(labels: Sequence[str]) -> dict[str, int]:
    """Every name by which a label can be asked for, with the label's place."""
    places = {label: place for place, label in enumerate(labels)}
    return {name: places[act] for name, act in _EVERYDAY_NAMES.items() if act in places} | places


def speakers_of(turns: Sequence[str], named: Sequence[str] = ()) -> list[str]:
    """With none `named`, two people take turns."""
    return list(named) or ["AB"[turn % 2] for turn in range(len(turns))]


class Dialogue(NamedTuple):
    """One whole conversation, which belongs to one split."""

    split: str
    turns: list[str]  # raw text, never blank
    acts: list[str]  # a label for each turn, or none at all
    named_speakers: Sequence[str] = ()  # one for each turn, or none if two people take turns

    @property
    def speakers(self) -> list[str]:
        return speakers_of(self.turns, self.named_speakers)


class Found(NamedTuple):
    """A conversation in a user's file, before it is checked and given a split."""

    place: str  # the file and line, for messages
    turns: list[str]
    labels: Sequence[str] = ()
    speakers: Sequence[str] = ()
    answered: bool = False  # the file marks the last turn as the reply to the rest

    @property
    def unanswered(self) -> list[str]:
        return self.turns[:-1] if self.answered else self.turns
