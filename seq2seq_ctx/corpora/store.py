"""A user's corpus, read once into SQLite, so that training can draw from it at random on disk."""

import contextlib
import hashlib
import itertools
import json
import os
import sqlite3
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from seq2seq_ctx.corpora import own, private, sources, splits
from seq2seq_ctx.corpora.dialogue import SPLITS, Dialogue, Found
from seq2seq_ctx.corpora.messages import ReadOptions
from seq2seq_ctx.corpora.sources import Dropped
from seq2seq_ctx.errors import DataError

_STAND_IN_TURNS = 1000  # of the train split, which are evaluated where there is no dev split
_LISTED_SPEAKERS = 12
_LEAKED = "split = 'train' AND family IN (SELECT family FROM found WHERE split != 'train')"
_SILENT = "split != '' AND NOT replies"


class Store:
    """`facts` has each split's counts, a hash of the contents, who speaks and what was dropped."""

    def __init__(self, path: Path) -> None:
        # The open connection keeps reading this file even if another run replaces it.
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._lock = threading.Lock()  # threads that share a connection share its statements
        self.facts = json.loads(self._database.execute("SELECT facts FROM facts").fetchone()[0])
        self._public = set(self.facts.get("public", ()))

    def read(self, split: str, numbers: Iterable[int], draw: int | None = None) -> list[Dialogue]:
        """With a `draw`, private values give way to look-alikes, which differ for each draw."""
        query = (
            f"SELECT id, body FROM {split} JOIN found ON found.rowid = id WHERE {split}.rowid = ?"
        )
        with self._lock:
            rows = [self._database.execute(query, [int(n) + 1]).fetchone() for n in numbers]
        dialogues = []
        for number, body in rows:
            turns, *rest = json.loads(body)
            if draw is not None and self.facts.get("private"):
                turns = private.disguised(turns, self._public, f"{number} {draw}")
            dialogues.append(Dialogue(split, turns, *rest))
        return dialogues

    def distinct_turns(self, split: str, draw: int | None = None) -> Iterator[str]:
        """Every turn, but only once for a conversation that is there as several copies or parts."""
        query = f"SELECT family, {split}.rowid - 1 FROM {split} JOIN found ON found.rowid = id"
        with self._lock:
            members = sorted(self._database.execute(query))
        for _, family in itertools.groupby(members, lambda member: member[0]):
            dialogues = self.read(split, (number for _, number in family), draw)
            yield from dict.fromkeys(turn for each in dialogues for turn in each.turns)


def open_store(patterns: Mapping[str, str], options: ReadOptions, cache_dir: Path) -> Store:
    """`patterns` names the files of some splits. The others are held out of the train split's."""
    labelled = options.purpose == "label"
    clean = own.labelled if labelled else own.trainable

    def fill(database: sqlite3.Connection) -> dict[str, Any]:
        dropped, writer = Dropped(), _Writer(database)
        for split, pattern in patterns.items():
            for found in own.read_conversations(pattern, options, dropped):
                for part in clean(found, dropped):
                    writer.add(part, split, splits.words_hash(found.turns))
                    writer.relate(part, found.family)
        _require_speakers(options.speak_as, writer.speakers)
        splits.find_families(database)
        _leave_out(database, dropped, "training conversations that are also held out", _LEAKED)
        splits.hold_out(database, [x for x in SPLITS if x not in {"train", *patterns}], labelled)
        _leave_out(database, dropped, "conversations with no reply on the learned side", _SILENT)
        facts = _divide(database) | writer.facts() | _private_facts(database)
        for split, pattern in patterns.items():
            if not facts[split]["size"] or (labelled and not facts["dev"]["size"]):
                raise DataError(_shortage(pattern, options, dropped))
        held_out = facts["dev"]["size"] > 0
        if not held_out:
            facts["dev"] = _stand_in_for_dev(database)
        return facts | {"dropped": dropped.report(), "dev_is_held_out": held_out}

    return _cached(list(patterns.values()), f"{options} {list(patterns)}", fill, cache_dir)


def open_pairs(
    patterns: Sequence[str], reading: str, pairs: Iterable[Sequence[str]], cache_dir: Path
) -> Store:
    """The `pairs` in those files, all in the train split. `reading` says how they are read."""

    def fill(database: sqlite3.Connection) -> dict[str, Any]:
        writer = _Writer(database)
        for pair in pairs:
            writer.add(Found("", list(pair)), "train", 0)
        facts = _divide(database) | writer.facts()
        if not facts["train"]["size"]:
            raise DataError(f"{patterns[0]} is empty.")
        return facts

    return _cached(patterns, reading, fill, cache_dir)


def _cached(
    patterns: Sequence[str],
    reading: str,
    fill: Callable[[sqlite3.Connection], dict[str, Any]],
    cache_dir: Path,
) -> Store:
    """The cache is used only while the files' bytes, and this code's, are what they were."""
    digest, code = hashlib.sha256(), sorted(Path(__file__).parent.glob("*.py"))
    for file in [*(file for each in patterns for file in sources.find_files(each)), *code]:
        with file.open("rb") as content:
            digest.update(os.fsencode(file.name) + hashlib.file_digest(content, "sha256").digest())
    key = os.fsencode(f"{reading} {[Path(each).expanduser().absolute() for each in patterns]}")
    path = cache_dir / f"{hashlib.sha256(key).hexdigest()[:16]}.sqlite"
    with contextlib.suppress(sqlite3.DatabaseError):
        if path.exists() and (store := Store(path)).facts["files"] == digest.hexdigest():
            return store
    cache_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=cache_dir) as staging:
        try:
            with contextlib.closing(sqlite3.connect(Path(staging) / "new")) as database, database:
                facts = fill(database) | {"files": digest.hexdigest()}
                database.execute("CREATE TABLE facts AS SELECT ? AS facts", [json.dumps(facts)])
        except sqlite3.OperationalError as error:
            raise DataError(f"Cannot prepare {patterns[0]} in {cache_dir}: {error}.") from error
        (Path(staging) / "new").replace(path)
    return Store(path)


class _Writer:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._contents, self._last = database, hashlib.sha256(), 0
        self.speakers, self._learned = Counter[str](), Counter[str]()  # turns, by name
        self._sided = False
        database.executescript(
            "PRAGMA journal_mode = OFF;"
            "CREATE TABLE found (words_hash, family, split, turns, replies, place, body);"
            "CREATE TEMP TABLE ties (id, hash, offered, sought);"
            "CREATE TEMP TABLE private (id, value);"
        )

    def add(self, found: Found, split: str, words_hash: int) -> None:
        learned = () if all(found.learned) else found.learned
        self._sided |= bool(learned)
        fields = [found.turns, found.labels, found.speakers if found.labels else ()]
        self._contents.update(json.dumps(fields, ensure_ascii=False).encode())
        body = json.dumps([*fields, learned], ensure_ascii=False)
        replies = len(found.labels) or (sum(learned[1:]) if learned else len(found.turns) - 1)
        row = words_hash, split, len(found.turns), replies, found.place, body
        self._database.execute("INSERT INTO found VALUES (?, 0, ?, ?, ?, ?, ?)", row)
        self._last += 1
        self.speakers.update(found.speakers)
        self._learned.update(itertools.compress(found.speakers[1:], found.learned[1:]))

    def relate(self, found: Found, family: str) -> None:
        """Notes what the conversation just added may have in common with others."""
        ties = ((self._last, *tie) for tie in splits.ties(found, family))
        self._database.executemany("INSERT INTO ties VALUES (?, ?, ?, ?)", ties)
        values = ((self._last, value) for value in private.values(found.turns))
        self._database.executemany("INSERT INTO private VALUES (?, ?)", values)

    def facts(self) -> dict[str, Any]:
        listed = self.speakers.most_common(_LISTED_SPEAKERS)
        return {
            "contents": self._contents.hexdigest(),
            "speakers": [(name, turns, self._learned[name]) for name, turns in listed],
            "sided": self._sided,
            "speaker_count": len(self.speakers),
        }


def _leave_out(database: sqlite3.Connection, dropped: Dropped, reason: str, where: str) -> None:
    query = f"UPDATE found SET split = '' WHERE {where} RETURNING place"
    for (place,) in database.execute(query):
        dropped.add(reason, place)


def _private_facts(database: sqlite3.Connection) -> dict[str, Any]:
    counts = database.execute(
        "SELECT value, COUNT(DISTINCT family) FROM private JOIN found ON found.rowid = id "
        "GROUP BY value"
    ).fetchall()
    public = [value for value, count in counts if count >= private.PUBLIC_FROM]
    return {"public": public, "private": len(counts) - len(public)}


def _divide(database: sqlite3.Connection) -> dict[str, Any]:
    return {split: _make_split(database, split, f"split = '{split}'") for split in SPLITS}


def _stand_in_for_dev(database: sqlite3.Connection) -> dict[str, int]:
    database.execute("DROP TABLE dev")
    return _make_split(
        database,
        "dev",
        "rowid IN (SELECT id FROM (SELECT rowid AS id, SUM(turns) OVER "
        "(ORDER BY words_hash, rowid) - turns AS before FROM found WHERE split = 'train') "
        f"WHERE before < {_STAND_IN_TURNS})",
    )


def _make_split(database: sqlite3.Connection, split: str, where: str) -> dict[str, int]:
    database.execute(
        f"CREATE TABLE {split} AS SELECT rowid AS id, turns, replies FROM found WHERE {where} "
        "ORDER BY rowid"
    )
    counts = database.execute(f"SELECT COUNT(*), TOTAL(turns), TOTAL(replies) FROM {split}")
    return dict(zip(("size", "turns", "replies"), map(int, counts.fetchone()), strict=True))


def _require_speakers(speak_as: str, speakers: Counter[str]) -> None:
    known = {name.casefold() for name in speakers}
    if speak_as.strip().casefold() in known:
        return
    for name in filter(None, map(str.strip, speak_as.split(","))):
        if name.casefold() not in known:
            listed = ", ".join(name for name, _ in speakers.most_common(_LISTED_SPEAKERS))
            raise DataError(f"--speak_as is {name}, but the speakers are {listed}.")


def _shortage(pattern: str, options: ReadOptions, dropped: Dropped) -> str:
    needed = "has no reply to learn. In a table, --columns prompt=Q,reply=A names a pair's columns"
    if options.purpose == "label":
        needed = "needs text and label columns, and two different rows or conversations"
    return f"{pattern} {needed}." + "".join(f" Left out: {line}." for line in dropped.report())
