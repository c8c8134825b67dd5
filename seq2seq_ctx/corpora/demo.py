"""The small corpus that ships in the package. It is model-written and model-labelled."""

from collections.abc import Iterator
from importlib import resources

from seq2seq_ctx.corpora.dialogue import Dialogue


def read_demo() -> Iterator[Dialogue]:
    """Yields the dialogues; of each twenty, one is for dev and one for test."""
    text = (resources.files(__package__) / "demo_dialogues.tsv").read_text(encoding="utf-8")
    for number, block in enumerate(text.strip().split("\n\n")):
        rows = [line.split("\t") for line in block.splitlines()]
        split = {9: "dev", 19: "test"}.get(number % 20, "train")
        yield Dialogue(split, [turn for _, turn in rows], [act for act, _ in rows])
