"""A user's corpus, read once into SQLite, so that training can draw from it at random on disk."""

import contextlib
import hashlib
import json
import os
import re
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from seq2seq_ctx.corpora import own, sources
from seq2seq_ctx.corpora.dialogue import Dialogue, Found
from seq2seq_ctx.corpora.sources import Dropped
from seq2seq_ctx.errors import DataError

HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 4000  # conversations, for each of dev and test

Cleaner = Callable[[Found, Dropped], Iterator[Found]]

_SPACING_AND_QUOTES = re.compile(r"[\s'\"‘’“”]+")


class Store:
    """`facts` holds each split's size and turns, a hash of the contents, and what was dropped."""

    def __init__(self, path: Path) -> None:
        # The open connection keeps reading this file even if another run replaces it.
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._lock = threading.Lock()  # threads that share a connection share its statements
        self.facts = json.loads(self._database.execute("SELECT facts FROM facts").fetchone()[0])

    def read(self, split: str, numbers: Iterable[int]) -> list[Dialogue]:
        query = f"SELECT body FROM {split} JOIN found ON found.rowid = id WHERE {split}.rowid = ?"
        with self._lock:
            rows = [self._database.execute(query, [int(n) + 1]).fetchone()[0] for n in numbers]
        return [Dialogue(split, *json.loads(row)) for row in rows]


def open_store(pattern: str, encoding: str, clean: Cleaner, cache_dir: Path) -> Store:
    """Conversations, with some held out for the dev and test splits."""

    def fill(database: sqlite3.Connection) -> dict[str, Any]:
        dropped = Dropped()
        found = own.read_conversations(pattern, encoding, dropped)
        hashed = ((_words_hash(each), each) for each in found)
        contents = _insert(database, ((n, p) for n, each in hashed for p in clean(each, dropped)))
        splits = _divide(database, _bounds(database, pattern, dropped))
        return splits | {"contents": contents, "dropped": dropped.report()}

    return _cached([pattern], f"{encoding} {clean.__name__}", fill, cache_dir)


def open_pairs(
    patterns: Sequence[str], reading: str, pairs: Iterable[Sequence[str]], cache_dir: Path
) -> Store:
    """The `pairs` in those files, all in the train split. `reading` says how they are read."""

    def fill(database: sqlite3.Connection) -> dict[str, Any]:
        contents = _insert(database, ((0, Found("", list(pair))) for pair in pairs))
        facts = _divide(database, {"train": (0, 1)})
        if not facts["train"]["size"]:
            raise DataError(f"{patterns[0]} is empty.")
        return facts | {"contents": contents}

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


def _words_hash(found: Found) -> int:
    """A conversation's split follows from its words alone, so copies of it share one."""
    words = _SPACING_AND_QUOTES.sub("", "\0".join(found.turns)).lower().encode()
    return int.from_bytes(hashlib.sha256(words).digest()[:7])


def _insert(database: sqlite3.Connection, hashed: Iterable[tuple[int, Found]]) -> str:
    """Returns a hash of the contents."""
    contents = hashlib.sha256()

    def rows() -> Iterator[tuple[int, int, str]]:
        for words_hash, found in hashed:
            body = json.dumps([found.turns, found.labels, found.speakers], ensure_ascii=False)
            contents.update(body.encode())
            yield words_hash, len(found.turns), body

    database.execute("PRAGMA journal_mode = OFF")
    database.execute("CREATE TABLE found (words_hash, turns, body)")
    database.executemany("INSERT INTO found VALUES (?, ?, ?)", rows())
    return contents.hexdigest()


def _bounds(
    database: sqlite3.Connection, pattern: str, dropped: Dropped
) -> dict[str, tuple[int, int]]:
    """Each split's range of hashes."""
    (count,) = database.execute("SELECT COUNT(DISTINCT words_hash) FROM found").fetchone()
    if count < 2:
        raise DataError(
            f"{pattern} has {count} usable conversations, but training and its dev split need at "
            "least two different ones. In plain text a blank line separates them, and in a table "
            "a conversation_id." + "".join(f" Left out: {line}." for line in dropped.report())
        )
    held_out = min(int(count * HELD_OUT_SHARE), MOST_HELD_OUT)
    lowest = database.execute(
        "SELECT DISTINCT words_hash FROM found ORDER BY words_hash LIMIT ?", [2 * held_out + 2]
    )
    hashes = [each for (each,) in lowest]
    test, train = hashes[max(1, held_out)], hashes[max(1, 2 * held_out)]
    return {"dev": (0, test), "test": (test, train), "train": (train, 1 << 56)}


def _divide(database: sqlite3.Connection, bounds: Mapping[str, tuple[int, int]]) -> dict[str, Any]:
    facts = {}
    for split in bounds:
        database.execute(
            f"CREATE TABLE {split} AS SELECT rowid AS id, turns FROM found "
            "WHERE words_hash >= ? AND words_hash < ? ORDER BY rowid",
            bounds[split],
        )
        size, turns = database.execute(f"SELECT COUNT(*), TOTAL(turns) FROM {split}").fetchone()
        facts[split] = {"size": size, "turns": int(turns)}
    return facts
