"""A sheet on which people rate several models' replies without knowing whose they are."""

import csv
import io
import json
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from seq2seq_ctx.corpora import sources, tables
from seq2seq_ctx.corpora.messages import ReadOptions
from seq2seq_ctx.corpora.times import number
from seq2seq_ctx.errors import DataError

SHEET, KEY = "sheet.csv", "sheet_key.json"
TRUTH = "(the true reply)"

_HEADER = ("id", "conversation so far", "reply", "rating")
_GUIDE = "Rate each reply: 0 makes no sense or is wrong; 1 makes sense but is vague; 2 is specific"
_SHOWN_TURNS = 5


def require_no_sheet(folder: Path) -> None:
    if (folder / SHEET).exists():
        raise DataError(f"{folder / SHEET} exists, and may hold ratings. Move it, or delete it.")


def write_sheet(
    folder: Path,
    histories: Sequence[Sequence[str]],
    replies: Mapping[str, Sequence[str]],
    count: int,
) -> None:
    """`replies` has each model's for all the `histories`. A reply that two share is rated once."""
    draws, text = random.Random(0), io.StringIO()
    key: dict[str, list[str]] = {name: [] for name in replies}
    writer, rows = csv.writer(text), 0
    writer.writerows([[_GUIDE], _HEADER])
    for case in draws.sample(range(len(histories)), min(count, len(histories))):
        turns = histories[case][-_SHOWN_TURNS:]
        shown = "\n".join(f"{'BA'[(len(turns) - n) % 2]}: {x}" for n, x in enumerate(turns))
        different = sorted({said[case] for said in replies.values()})
        for reply in draws.sample(different, len(different)):
            rows += 1
            # With a speaker before it, no text can be taken for a spreadsheet's formula.
            writer.writerow([rows, shown, f"B: {reply}", ""])
            for name in (name for name, said in replies.items() if said[case] == reply):
                key[name].append(str(rows))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / KEY).write_text(json.dumps(key), "utf-8")
    (folder / SHEET).write_text(text.getvalue(), "utf-8-sig", newline="")


def tally(pattern: str, key_file: Path, encoding: str) -> Iterator[str]:
    """Pools the filled sheets that `pattern` names. A row with no rating is passed over."""
    try:
        key = dict(json.loads(key_file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise DataError(f"{key_file} is damaged: {error}") from error
    ratings: dict[str, list[float]] = {row: [] for rows in key.values() for row in rows}
    for place, row, rating in _ratings(pattern, encoding):
        if row not in ratings or number(rating) not in (0, 1, 2):
            raise DataError(f"{place}: expected an id from this sheet, and a rating of 0, 1 or 2.")
        ratings[row].append(float(rating))
    if not any(ratings.values()):
        raise DataError(f"{pattern} has no ratings yet.")
    for name, rows in key.items():
        given = [rating for row in rows for rating in ratings[row]]
        sensible, specific = (
            sum(x >= least for x in given) / (len(given) or 1) for least in (1, 2)
        )
        yield (
            f"{name}: {sensible:.0%} sensible, {specific:.0%} specific, "
            f"SSA {50 * (sensible + specific):.0f}, from {len(given)} ratings"
        )


def _ratings(pattern: str, encoding: str) -> Iterator[tuple[str, str, str]]:
    options = ReadOptions(encoding, "id=id,text=reply,label=rating")
    with sources.opened(pattern) as found:
        for source in found:
            for place, (names, cells) in tables.read_table(
                source.lines(encoding), source.name, options
            ):
                row = dict(zip(map(str.lower, names), cells, strict=True))
                if not {"id", "rating"} <= row.keys():
                    raise DataError(
                        f"{source.name} is not a sheet: it has no id or no rating column."
                    )
                if row["rating"]:
                    yield place, row["id"].removesuffix(".0"), row["rating"]
