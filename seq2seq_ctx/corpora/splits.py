"""Divides stored conversations into train, dev and test, so that none lies on two sides.

What moves as one is a family: a conversation with its copies, its parts and its branches, and the
records that hold it as it grew. The tables are those that store.py makes.
"""

import hashlib
import re
import sqlite3
from collections.abc import Iterator, Sequence

from seq2seq_ctx.corpora.dialogue import Found

HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 4000  # families, for each of dev and test
SMALL = 4000  # turns; a corpus with fewer is learned in full
_OFTEN = 3  # copies, from which a conversation matters too much to be held out
_OPENING = 4  # turns, which only copies of one conversation are taken to share

_SPACING_AND_QUOTES = re.compile(r"[\s'\"‘’“”]+")


def words_hash(turns: Sequence[str]) -> int:
    """A conversation's split follows from its words alone."""
    words = _SPACING_AND_QUOTES.sub("", "\0".join(turns)).lower().encode(errors="replace")
    return int.from_bytes(hashlib.sha256(words).digest()[:7])


def ties(found: Found, family: str) -> Iterator[tuple[int, bool, bool]]:
    """Hashes by which a conversation finds its kin: each, and whether it is offered and sought.

    It offers its openings. It seeks its own, which a longer history shares, and those from its
    second and third turns, with which a sliding window goes on.
    """
    turns = found.turns
    yield words_hash(["", family]), True, True
    yield words_hash(turns[:_OPENING]), True, True
    for size in range(2, min(len(turns), _OPENING)):
        yield words_hash(turns[:size]), True, False
    for start in (1, 2):
        if len(later := turns[start : start + _OPENING]) > 1:
            yield words_hash(later), False, True


def find_families(database: sqlite3.Connection) -> None:
    """Each seeker joins only the longest that offers, or "Hi. Hello." would join them all."""
    database.execute(
        "CREATE TEMP TABLE longest AS SELECT hash, id, MAX(turns) FROM ties "
        "JOIN found ON found.rowid = id WHERE offered GROUP BY hash"
    )
    links = database.execute(
        "SELECT ties.id, longest.id FROM ties JOIN longest USING (hash) "
        "WHERE sought AND ties.id != longest.id"
    )
    parents: dict[int, int] = {}

    def root(member: int) -> int:
        while (parent := parents.setdefault(member, member)) != member:
            parents[member], member = parents[parent], parent
        return member

    for one, other in links:
        parents[root(one)] = root(other)
    database.execute("UPDATE found SET family = rowid")
    database.executemany(
        "UPDATE found SET family = ? WHERE rowid = ?", ((root(x), x) for x in list(parents))
    )


def hold_out(database: sqlite3.Connection, wanted: Sequence[str], always: bool) -> None:
    """Moves families from train to the `wanted` splits. A small corpus stays, unless `always`."""
    (turns,) = database.execute("SELECT TOTAL(turns) FROM found WHERE split = 'train'").fetchone()
    if turns < SMALL and not always:
        return
    families = database.execute(
        "SELECT family, SUM(turns), MAX(copies) FROM (SELECT family, words_hash, SUM(turns) AS "
        "turns, COUNT(*) AS copies FROM found WHERE split = 'train' GROUP BY family, words_hash) "
        "GROUP BY family ORDER BY MAX(words_hash)"
    )
    every = [
        (family, size <= HELD_OUT_SHARE * turns and n < _OFTEN) for family, size, n in families
    ]
    spare = [family for family, is_spare in every if is_spare or always]
    count = min(int(len(spare) * HELD_OUT_SHARE), MOST_HELD_OUT)
    parts = {"dev": spare[:count], "test": spare[count : 2 * count]}
    if always and not count:
        parts["dev"] = spare[:-1][:1]
    database.execute("CREATE INDEX by_family ON found (family)")
    for split in wanted:
        moved = ((split, family) for family in parts[split])
        database.executemany("UPDATE found SET split = ? WHERE family = ?", moved)
