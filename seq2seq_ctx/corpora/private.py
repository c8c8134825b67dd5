"""Finds email addresses and long numbers, and writes look-alikes in their place."""

import random
import re
import string
from collections.abc import Container, Iterable, Iterator, Sequence

PUBLIC_FROM = 3  # conversations that must hold a value for it to be learned

_LETTERS = r"0-9A-Za-z\u00c0-\u024f"
_DAY, _YEAR = r"[0-3]?\d", r"(?:19|20)\d\d"
_PATTERN = re.compile(
    rf"(?P<email>(?<![{_LETTERS}])[{_LETTERS}][{_LETTERS}._%+'-]{{0,63}}@[{_LETTERS}.-]{{1,253}})"
    r"(?=\.[A-Za-z]{2})"
    # A date, a span of years or a sum of money is passed over.
    rf"|(?<!\d)(?:{_YEAR}[-/.]{_DAY}[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_YEAR}[-–]{_YEAR})"
    r"(?![-/.]?\d)|[$£€¥₹]\s?\d{1,9}(?:[.,]\d{1,3})*(?!\d)"
    r"|(?P<number>\d(?:[-‐‑–.()/\s]{0,3}\d){6,}+|\d{6})"
)


def values(turns: Iterable[str]) -> set[str]:
    """Each in one form, however it was spaced or capitalised."""
    return {_key(match) for turn in turns for match in _matches(turn)}


def disguised(turns: Sequence[str], public: Container[str], seed: str) -> list[str]:
    """A value has one look-alike in the whole conversation, which follows from the `seed` alone."""
    drawn: dict[str, str] = {}

    def look_alike(match: re.Match[str]) -> str:
        if not match.lastgroup or (key := _key(match)) in public:
            return match[0]
        if key not in drawn:
            draws = random.Random(f"{seed} {len(drawn)}")
            kinds = (string.digits if x.isdecimal() else string.ascii_lowercase for x in key)
            drawn[key] = "".join(map(draws.choice, kinds))
        others = iter(drawn[key])
        return "".join(next(others) if x.isalnum() else x for x in match[0])

    return [_PATTERN.sub(look_alike, turn) if _may_hold(turn) else turn for turn in turns]


def _matches(turn: str) -> Iterator[re.Match[str]]:
    return (
        (match for match in _PATTERN.finditer(turn) if match.lastgroup)
        if _may_hold(turn)
        else iter(())
    )


def _may_hold(turn: str) -> bool:
    """Many times quicker than the whole pattern."""
    return re.search(r"[@\d]", turn) is not None


def _key(match: re.Match[str]) -> str:
    return "".join(x.lower()[0] for x in match[0] if x.isalnum())
