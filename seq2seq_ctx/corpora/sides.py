"""Which speakers a model learns to be."""

import re
from collections.abc import Sequence

from seq2seq_ctx.corpora.messages import Message

ASKER, BOT = "user", "assistant"

_BOTS = "assistant gpt chatgpt system sys agent bot chatbot model ai operator support"
_ASKERS = "user usr human customer client visitor caller guest prompter question q"
_UNSPOKEN = "developer tool function function_call observation ipython tool_call tool_response"


def unspoken(messages: Sequence[Message]) -> set[str]:
    """The names, in lower case, of those in a conversation whose messages are not speech.

    "System" is the bot where it alone answers one other speaker. Elsewhere it gives instructions.
    """
    silent = set(_UNSPOKEN.split())
    names = [each.speaker.casefold() for each in messages if not each.notice]
    names = [name for name in names if name not in silent]
    others = set(names) - {"system"}
    if len(others) == 1 and "system" in names[names.index(min(others)) :]:
        return silent
    return silent | {"system"}


def chosen_names(speak_as: str) -> set[str]:
    """A comma divides names, or is part of one."""
    return {name.strip().casefold() for name in (speak_as, *speak_as.split(","))}


def learned(turns: Sequence[Message], speakers: Sequence[str], speak_as: str) -> list[bool]:
    """The side that is asked for, or that the file marks, or the bot's, or else every turn."""
    if speak_as:
        chosen = chosen_names(speak_as)
        sides = [name.casefold() in chosen for name in speakers]
    else:
        everyone = set(speakers)
        bots = {name for name in everyone if _is_among(name, _BOTS)}
        side = bots or {name for name in everyone if not _is_among(name, _ASKERS)} or everyone
        sides = [
            name in side if turn.learn is None else turn.learn
            for turn, name in zip(turns, speakers, strict=True)
        ]
    return [chosen and not turn.weightless for turn, chosen in zip(turns, sides, strict=True)]


def _is_among(name: str, roles: str) -> bool:
    """ "Support Agent 2" is a bot, but "Agent Smith" is a person."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    return bool(words) and set(words) <= set(roles.split())
