"""The times of messages, however they are written."""

import contextlib
import datetime
import itertools
import math
import re
from collections.abc import Sequence

from dateutil import parser

_DATED = re.compile(r"\d[-/.] ?\d+[-/.] ?\d|[A-Za-z]{3}")  # and not a time of day alone
_LONGEST = 64  # characters


def number(text: str) -> float | None:
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    return None


def in_seconds(times: Sequence[str | float]) -> list[float | None]:
    """None for what is no time. 03/04 is read in the order that puts the messages closest."""
    readings = [[_seconds(time, day_first) for time in times] for day_first in (False, True)]
    return min(readings, key=_distance)


def _distance(seconds: list[float | None]) -> float:
    return sum(abs(b - a) for a, b in itertools.pairwise(filter(None, seconds)))


def _seconds(time: str | float, day_first: bool) -> float | None:
    if not isinstance(time, str):
        return time
    if not 0 < len(time) <= _LONGEST:
        return None
    if (count := number(time)) is not None:
        while count > 1e11:  # of milliseconds, microseconds or nanoseconds
            count /= 1000
        return count
    time = re.sub(r"(?<=\d[ ,]) ?(\d\d?)\.(\d\d)(?:\.\d\d)?(?![.\d])", r"\1:\2", time)  # 9.30
    with contextlib.suppress(ValueError):
        return _since_1970(datetime.datetime.fromisoformat(time))
    with contextlib.suppress(ValueError, ArithmeticError):
        if _DATED.search(time):
            plain = re.sub(r"(?i)([ap])\.\s?m\.", r"\1m", " ".join(time.split()))
            return _since_1970(parser.parse(plain, dayfirst=day_first, fuzzy=True, ignoretz=True))
    return None


def _since_1970(moment: datetime.datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
