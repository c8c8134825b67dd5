"""Which column of a table, or field of a record, serves as what."""

import functools
import itertools
import re
import shlex
from collections.abc import Sequence
from typing import Any

from seq2seq_ctx.errors import ConfigError, DataError

_TEXT = "text utterance message content sentence"
_ROLE = "role speaker_role author_role sender_type author_type user_type"


def _joined(firsts: str, seconds: str) -> str:
    return " ".join(map("_".join, itertools.product(firsts.split(), seconds.split())))


# What each may be called. A name after a bar counts only if none before it is there.
COLUMNS = {
    "turns": "turns messages conversations | chat_messages "
    "| conversation dialogue dialog utterances chat log",
    "reply": "reply response responses answer answers answer_text "
    + _joined("bot chatbot agent assistant ai system", "reply response answer message output")
    + " | completion output | target chosen",
    "prompt": "prompt instruction question questions question_text patterns "
    + _joined("user customer human client", "prompt question query message input")
    + f" | query | input | {_TEXT} | source | context",
    "input": "input",  # goes on from an instruction
    "history": "history",
    "text": f"{_TEXT} | body value | line | turn | dialogue dialog",
    "conversation": _joined("conversation conv dialogue dialog", "id") + " | chat_id | thread_id "
    "| session_id | ticket_id | conversation dialogue dialog conv | chat | thread | session | root",
    "position": "turn_id turn_index turn_idx turn_number utterance_id utterance_idx position "
    "| turn",
    "time": "timestamp timestamp_ms created_at sent_at datetime ts time",
    "date": "date",
    "speaker": f"speaker | {_ROLE} | author sender from sender_name | speaker_id speaker_idx "
    "author_id sender_id | character name username user agent | user_id | direction",
    "side": f"{_ROLE} direction",  # beside a speaker's name
    "id": "message_id tweet_id comment_id | id",
    "reply_to": "reply_to reply_to_id in_reply_to in_response_to_tweet_id parent_id",
    "inbound": "inbound is_customer",
    "learn": "learn | is_bot is_agent",
    "weight": "weight",
    "label": "label | act emotion sentiment intent class category tag",
}
# These name a prompt and a reply only where there is no text. Beside one, they name speakers.
_BARE = {
    "prompt": "q user human customer client",
    "reply": "a assistant bot chatbot agent ai gpt | system",
}
_NUMBERED = ("line", "turn", "dialogue", "dialog")  # each may be a text, or the number of one
SCENE = ("season", "episode", "scene")  # which together name a conversation in a script

Roles = dict[str, int]


class UnclearColumns(DataError):
    """Nothing says where the text is."""


@functools.lru_cache(maxsize=4096)
def key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


_NAMES, _BARE_NAMES = (
    {role: [set(map(key, tier.split())) for tier in names.split("|")] for role, names in x.items()}
    for x in (COLUMNS, _BARE)
)
KNOWN = set(SCENE).union(*itertools.chain(*_NAMES.values(), *_BARE_NAMES.values()))


@functools.cache
def named(flag: str) -> dict[str, str]:
    """What --columns says. A role that is given no name has no column."""
    given = {}
    for part in re.split(r",(?=\s*\w+\s*=)", flag.strip(" ,")) if flag else ():
        role, equals, name = (piece.strip() for piece in part.partition("="))
        if not equals or (role := role.lower().removesuffix("_id") or role) not in COLUMNS:
            raise ConfigError(
                f"--columns has {part!r}, but takes ROLE=NAME, as in prompt=Q,reply=A. "
                f"The roles are {', '.join(COLUMNS)}."
            )
        given[role] = name
    return given


def roles_of(names: Sequence[str], values: Sequence[Any], flag: str, labelled: bool) -> Roles:
    """The place of each role in a record: a list of turns, a prompt with its reply, or a message.

    `flag` is --columns. An error does not say where the record is.
    """
    pairs = list(zip(names, values, strict=True))
    lists = tuple(name for name, value in pairs if isinstance(value, list))
    numbers = tuple(name for name, x in pairs if key(name) in _NUMBERED and str(x).isdecimal())
    return _roles(tuple(names), lists, numbers, flag, labelled)


@functools.lru_cache(maxsize=256)
def _roles(
    names: tuple[str, ...],
    lists: tuple[str, ...],
    numbers: tuple[str, ...],
    flag: str,
    labelled: bool,
) -> Roles:
    keys, given = list(map(key, names)), named(flag)
    found = {role: keys.index(key(name)) for role, name in given.items() if key(name) in keys}
    found = {role: place for role, place in found.items() if given[role]}

    def candidates(role: str, table: dict[str, list[set[str]]] = _NAMES) -> list[int]:
        if role in found or given.get(role) == "":
            return [found[role]] if role in found else []
        free = [n for n in range(len(keys)) if n not in found.values()]
        free = [n for n in free if role != "turns" or names[n] in lists]
        tiers = [[n for n in free if keys[n] in tier] for tier in table[role]]
        if role == "text":  # plain text is preferred
            tiers[:0] = ([n for n in tier if names[n] not in lists + numbers] for tier in tiers[:])
        return next(filter(None, tiers), [])

    def take(role: str, table: dict[str, list[set[str]]] = _NAMES, only: bool = True) -> None:
        places = candidates(role, table)
        if only and len(places) > 1:
            first, second = (names[place] for place in places[:2])
            raise DataError(
                f"both {first} and {second} could be the {role}. "
                f"Choose with --columns {shlex.quote(f'{role}={first}')}"
            )
        if places:
            found[role] = places[0]

    bare = not candidates("text")
    paired = [candidates(x) or (bare and candidates(x, _BARE_NAMES)) for x in ("prompt", "reply")]
    # Beside a speaker and a text, a target is whom it is said to.
    if not bare and candidates("speaker") and paired[0] == candidates("text"):
        paired[1] = [n for n in candidates("reply") if keys[n] != "target"]
    if candidates("turns") and not found.keys() & {"text", "prompt", "reply"}:
        take("turns")
    elif all(paired) and "text" not in found and not labelled:
        for role in ("reply", "prompt"):
            take(role, _NAMES if candidates(role) else _BARE_NAMES)
        if keys[found["prompt"]] == "instruction":
            take("input")
    else:
        take("text")
        if "text" not in found and candidates("prompt"):  # prompts that await their replies
            take("prompt")
            found["text"] = found.pop("prompt")
        found.pop("reply", None)
    if not found.keys() & {"turns", "reply", "text"}:
        raise UnclearColumns(unclear(names))
    take("conversation")
    take("label", only=labelled)
    for role in list(COLUMNS)[list(COLUMNS).index("position") :] + ["history"]:
        take(role, only=False)
    return found


def unclear(names: Sequence[str]) -> str:
    """Suggests the last two names, since ids come first."""
    flag = f"prompt={names[-2]},reply={names[-1]}" if len(names) > 1 else f"text={''.join(names)}"
    return (
        f"it is not clear where the text is among {', '.join(names):.200}. Name it, as with "
        f"--columns {shlex.quote(flag[:200])} or with conversation=, speaker= and text=."
    )
