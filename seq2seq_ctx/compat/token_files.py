"""tf-seq2seq's text files, whose lines end at a line feed and nowhere else."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from seq2seq_ctx.corpora import sources
from seq2seq_ctx.corpora.lines import read_lines
from seq2seq_ctx.errors import DataError
from seq2seq_ctx.examples import MARKERS

_log = logging.getLogger(__name__)


def lines_of(patterns: Sequence[str], encoding: str) -> Iterator[str]:
    for pattern in patterns:
        with sources.opened(pattern) as files:
            for source in files:
                with source.open() as file:
                    lines = read_lines(file, encoding, source.name, newline="\n")
                    for first in itertools.islice(lines, 1):
                        if "\r" in first:
                            raise DataError(f"{source.name}, line 1: lines must end in LF or CRLF.")
                        yield first
                    yield from lines


def read_pairs(
    source_files: Sequence[str], target_files: Sequence[str], encoding: str
) -> Iterator[tuple[str, str]]:
    """If the two lists are equally long, each pair of files must be too."""
    groups = [(source_files, target_files)]
    if len(source_files) == len(target_files):
        groups = [([a], [b]) for a, b in zip(source_files, target_files, strict=True)]
    for names in groups:
        pairs = itertools.zip_longest(*(lines_of(side, encoding) for side in names))
        for count, (source, target) in enumerate(pairs):
            if source is None or target is None:
                more = count + 1 + sum(1 for _ in pairs)
                left, right = (count, more) if source is None else (more, count)
                raise DataError(
                    f"{', '.join(names[0])} has {left:,} lines, but {', '.join(names[1])} has "
                    f"{right:,}. Each source needs its target on the same line."
                )
            yield source, target


def read_vocabulary(path: str, encoding: str = "utf-8") -> dict[str, int]:
    """Tokens with their counts, which are 1 if the first line has none."""
    counts: dict[str, int] = {}
    counted = None
    for number, line in enumerate(lines_of([path], encoding), start=1):
        token, tab, count = line.rpartition("\t")
        if not line or (counted and not line.strip()):
            token = ""
        elif (counted := bool(tab) if counted is None else counted) != bool(tab):
            expected = "a token, a tab and a count" if counted else "a token alone, as on line 1"
            raise DataError(f"{path}, line {number}: expected {expected}.")
        elif not counted:
            token, count = line, "1"
        elif not count.strip().replace(".", "", 1).isdecimal():
            raise DataError(f"{path}, line {number}: {count!r} is not a count.")
        if token and token not in counts and token not in MARKERS:
            counts[token] = max(1, int(float(count)))
        else:
            _log.warning("%s, line %d: skipped, as blank, a repeat or a marker.", path, number)
    if not counts:
        raise DataError(f"{path} holds no tokens.")
    return counts


def split_tokens(line: str, delimiter: str) -> list[str]:
    return list(filter(None, line.split(delimiter))) if delimiter else list(line)


def count_tokens(lines: Iterable[str], delimiter: str) -> list[tuple[str, int]]:
    """Commonest first, and then by token, descending."""
    counts = Counter(token for line in lines for token in split_tokens(line, delimiter))
    return sorted(counts.items(), key=lambda pair: pair[::-1], reverse=True)


def postprocess(text: str, function: str, start: str = MARKERS[1], end: str = MARKERS[2]) -> str:
    """Cuts `text` to what lies between the markers, and applies the function named, if any."""
    text = text.partition(end)[0].split(start, 1)[-1]
    if function == "strip_bpe":
        text = text.replace("@@ ", "")
    elif function == "decode_sentencepiece":
        text = text.replace(" ", "").replace("▁", " ")
    return text.strip()
