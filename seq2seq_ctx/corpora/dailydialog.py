"""DailyDialog (Li et al. 2017): everyday conversations labelled with acts and emotions."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from seq2seq_ctx.corpora.archive import read_files
from seq2seq_ctx.corpora.dialogue import Dialogue
from seq2seq_ctx.corpora.lines import read_lines
from seq2seq_ctx.errors import DataError

_LABELS = {
    "act": dict(enumerate(["inform", "question", "directive", "commissive"], start=1)),
    "emotion": dict(
        enumerate(["neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise"])
    ),
}
_SPLITS = {"train": "train", "validation": "dev", "test": "test"}
_SPACED_APOSTROPHE = re.compile(r"(?<=\w) ?’ ?(?=\w)")


def read_dailydialog(source: Path, labels: str = "emotion") -> Iterator[Dialogue]:
    """`labels` is "emotion" or "act". A dialogue with a wrong number of them is given none."""
    for part, split in _SPLITS.items():
        name, texts = _lines(source, part, f"dialogues_{part}.txt")
        label_file, codes = _lines(source, part, f"dialogues_{labels}_{part}.txt")
        if len(codes) != len(texts):
            raise DataError(f"{name} has {len(texts)} lines, but {label_file} has {len(codes)}.")
        for number, (text, line) in enumerate(zip(texts, codes, strict=True), start=1):
            turns = [turn.strip() for turn in _SPACED_APOSTROPHE.sub("'", text).split("__eou__")]
            turns = [turn for turn in turns if turn]
            try:
                names = [_LABELS[labels][int(code)] for code in line.split()]
            except (KeyError, ValueError):
                raise DataError(f"{label_file}, line {number}: unknown label code.") from None
            if turns:
                yield Dialogue(split, turns, names if len(names) == len(turns) else [])


def _lines(source: Path, part: str, file: str) -> tuple[str, list[str]]:
    """Each part is a zip within the archive, which the user may have unpacked too."""
    if source.is_dir() and any(source.rglob(file)):
        name, content = next(read_files(source, file))
    else:
        name, packed = next(read_files(source, f"{part}.zip"))
        try:
            name, content = (
                f"{name}/{file}",
                zipfile.ZipFile(io.BytesIO(packed)).read(f"{part}/{file}"),
            )
        except (zipfile.BadZipFile, KeyError) as error:
            raise DataError(f"{name} is damaged or lacks {file}. Download it again.") from error
    return name, list(read_lines(io.BytesIO(content), "utf-8", name))
