"""A user's questions and approved answers, and questions that lie outside them."""

import logging
from collections.abc import Iterator
from importlib import resources

from seq2seq_ctx.corpora import own
from seq2seq_ctx.corpora.messages import ReadOptions
from seq2seq_ctx.corpora.sources import Dropped
from seq2seq_ctx.errors import DataError

_log = logging.getLogger(__name__)


def read_faq(pattern: str, options: ReadOptions) -> dict[str, str]:
    """Each question's answer, as it is written. A question is the turn before a learned reply."""
    dropped, answers = Dropped(), dict[str, str]()
    for place, question, answer in _pairs(pattern, options, dropped):
        if not (question and answer):
            dropped.add("rows with no question or no answer", place)
        elif answers.setdefault(question, answer) != answer:
            dropped.add("further answers to a question that has one", place)
    for line in dropped.report():
        _log.warning("Left out %s", line)
    if not answers:
        raise DataError(
            f"{pattern} has no question with an answer. In a table, --columns prompt=Q,reply=A "
            "names their columns."
        )
    return answers


def off_topic() -> list[str]:
    """Model-written questions, of which an FAQ on any one subject answers few."""
    return (resources.files(__package__) / "off_topic.txt").read_text("utf-8").splitlines()


def _pairs(pattern: str, options: ReadOptions, dropped: Dropped) -> Iterator[tuple[str, str, str]]:
    for found in own.read_conversations(pattern, options, dropped):
        # With no sides, the speakers take turns to ask and to answer.
        step = 2 if all(found.learned) else 1
        for place in range(1, len(found.turns), step):
            if found.learned[place]:
                yield found.place, own.one_line(found.turns[place - 1]), found.turns[place]
