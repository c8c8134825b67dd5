"""Teaches a model to remember its partner, which nobody in the public corpora is asked to do.

Without this, "Where do I live?" gets "I live in New York." recall.json is model-written. Each of
its facts is a kind of value and then four turns, whose wordings are parted by |.
"""

import functools
import json
import random
from importlib import resources
from typing import Any

from seq2seq_ctx.corpora.dialogue import speakers_of
from seq2seq_ctx.corpora.sides import ASKER

_SHARE = 0.3  # of conversations
_UNTOLD = 0.1  # of those, where the fact was never given


def with_recall(turns: list[str]) -> tuple[list[str], list[str]]:
    """May open with a fact about the first speaker, who then asks for it at the end.

    Also returns the speakers. The question is an ASKER's, so that the bot does not learn to ask it.
    """
    draws, drills = random.Random("\n".join(turns)), _drills()
    if draws.random() >= _SHARE:
        return turns, []
    kind, *wordings = draws.choice(drills["facts"])
    value = draws.choice(drills["values"][kind].split(", "))
    fact, response, question, answer = (draws.choice(x.split("|")).format(value) for x in wordings)
    between = turns[: len(turns) // 2 * 2]
    drilled = [fact, response, *between, question, answer]
    if draws.random() < _UNTOLD:
        drilled = [*between, question, draws.choice(drills["untold"].split("|"))]
    return drilled, [*speakers_of(drilled[:-2]), ASKER, "B"]


@functools.cache
def _drills() -> dict[str, Any]:
    return json.loads((resources.files(__package__) / "recall.json").read_bytes())
