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
    learned: Sequence[bool] = ()  # whether each turn is on the side that is learned; none is all

    @property
    def speakers(self) -> list[str]:
        return speakers_of(self.turns, self.named_speakers)


class Found(NamedTuple):
    """A conversation in a user's file, before it is checked and given a split."""

    place: str  # the file and line, for messages
    turns: list[str]
    labels: Sequence[str] = ()
    speakers: Sequence[str] = ()
    learned: Sequence[bool] = ()  # as a `Dialogue`'s
    answers: Sequence[int] = ()  # the turns that the file gives as replies to its prompts
    family: str = ""  # is shared by the parts of what the file holds as one conversation

    @property
    def unanswered(self) -> list[str]:
        return self.turns[: self.answers[-1]] if self.answers else self.turns

    @property
    def asked(self) -> list[list[str]]:
        """What leads up to each reply that the file gives, or else the whole conversation."""
        return [self.turns[:answer] for answer in self.answers] or [self.turns]
