"""Which speakers a model learns to be."""

import itertools
import re
from collections.abc import Sequence

from seq2seq_ctx.corpora.messages import Message

ASKER, BOT = "user", "assistant"

_BOTS = "assistant gpt chatgpt system sys agent bot chatbot model ai operator support outbound"
_ASKERS = "user usr human customer client visitor caller guest prompter question q inbound"
_UNSPOKEN = "developer tool function function_call observation ipython tool_call tool_response"


def unspoken(messages: Sequence[Message]) -> set[str]:
    """The names, in lower case, of those in a conversation whose messages are not speech.

    "System" is the bot where it alone answers the user. Elsewhere it gives instructions.
    """
    silent = set(_UNSPOKEN.split())
    names = [each.speaker.casefold() for each in messages if not each.notice]
    names = [name for name in names if name not in silent]
    others = set(names) - {"system"}
    alone = len(others) == 1 or all(_is_among(name, _ASKERS) for name in others)
    if alone and "system" in itertools.dropwhile(lambda name: name == "system", names):
        return silent
    return silent | {"system"}


def learned(turns: Sequence[Message], speakers: Sequence[str], speak_as: str) -> list[bool]:
    """The side that is asked for, or that the file marks, or the bot's, or else every turn."""
    if speak_as:
        # A comma divides names, or is part of one.
        chosen = {name.strip().casefold() for name in (speak_as, *speak_as.split(","))}
        sides = [name.casefold() in chosen for name in speakers]
    else:
        everyone = set(speakers)
        bots = {name for name in everyone if _is_among(name, _BOTS)}
        wanted = bots or {name for name in everyone if not _is_among(name, _ASKERS)} or everyone
        sides = [
            name in wanted if turn.learn is None else turn.learn
            for turn, name in zip(turns, speakers, strict=True)
        ]
    return [side and not turn.weightless for turn, side in zip(turns, sides, strict=True)]


def is_bot(role: str) -> bool | None:
    """None for a role that is neither a bot's nor its user's."""
    return _is_among(role, _BOTS) if _is_among(role, f"{_BOTS} {_ASKERS}") else None


def _is_among(name: str, roles: str) -> bool:
    """ "Support Agent 2" is a bot, but "Agent Smith" is a person."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    return bool(words) and set(words) <= set(roles.split())
