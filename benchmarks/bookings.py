"""How well a model learns to be the system's side of Schema-Guided Dialogue.

    bookings.py split ARCHIVE FOLDER     writes train.json, and 60 dialogues each as dev and test
    bookings.py score FOLDER/test.json MODEL [--model_params YAML]

Each of the system's turns is answered from the true turns before it.
"""

import argparse
import json
import math
import random
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import sacrebleu
import yaml

import seq2seq_ctx

HELD_OUT = 60


def split(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as files:
        dialogues = [x for name in sorted(files.namelist()) for x in json.loads(files.read(name))]
    random.Random(0).shuffle(dialogues)
    folder.mkdir(parents=True, exist_ok=True)
    parts = dialogues[:HELD_OUT], dialogues[HELD_OUT : 2 * HELD_OUT], dialogues[2 * HELD_OUT :]
    for name, part in zip(("test", "dev", "train"), parts, strict=True):
        (folder / f"{name}.json").write_text(json.dumps(part))


def customer_detector(train: list[dict]) -> Callable[[str], bool]:
    """Naive Bayes over words and pairs of them."""

    def features(text: str) -> list[str]:
        words = ["<", *re.findall(r"\w+|[?.!]", text.lower()), ">"]
        return words + [f"{a} {b}" for a, b in zip(words, words[1:], strict=False)]

    counts = {"USER": Counter[str](), "SYSTEM": Counter[str]()}
    for turn in (turn for dialogue in train for turn in dialogue["turns"]):
        counts[turn["speaker"]].update(features(turn["utterance"]))
    user, system = counts.values()
    prior = math.log(system.total() / user.total())
    return lambda text: (
        sum(math.log((user[x] + 0.5) / (system[x] + 0.5)) + prior for x in features(text)) > 0
    )


def cases(dialogues: list[dict]) -> Iterator[tuple[list[str], str, list[str]]]:
    """Each history, its true reply, and the values of the user's that this reply confirms."""
    for dialogue in dialogues:
        texts = [turn["utterance"] for turn in dialogue["turns"]]
        for place in range(1, len(texts), 2):
            acts = [x for frame in dialogue["turns"][place]["frames"] for x in frame["actions"]]
            values = [value for act in acts if act["act"] == "CONFIRM" for value in act["values"]]
            said = " ".join(texts[:place:2])
            yield texts[:place], texts[place], [value for value in values if holds(said, value)]


def holds(text: str, value: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(value)}(?!\w)", text))


def score(held_out: Path, model: Path, model_params: dict, shown: int) -> None:
    histories, truths, values = zip(*cases(json.loads(held_out.read_text())), strict=True)
    bot = seq2seq_ctx.load(model, model_params=model_params)
    replies = [reply.text for reply in bot.reply_batch(histories)]
    is_customer = customer_detector(json.loads(held_out.with_name("train.json").read_text()))
    kept = [holds(reply, x) for reply, given in zip(replies, values, strict=True) for x in given]
    print(f"{len(replies)} replies; BLEU {sacrebleu.corpus_bleu(replies, [truths]).score:.1f}")
    print(f"values repeated at confirmation: {sum(kept) / len(kept):.1%} of {len(kept)}")
    for name, texts in (
        ("the model", replies),
        ("the true system", truths),
        ("the true user", [history[-1] for history in histories]),
    ):
        print(f"taken for the customer, {name}: {sum(map(is_customer, texts)) / len(texts):.1%}")
    confirming = [row for row in zip(histories, truths, replies, values, strict=True) if row[3]]
    for history, truth, reply, _ in confirming[:shown]:
        print(f"\nuser:  {history[-1]}\ntrue:  {truth}\nmodel: {reply}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("split", "score"))
    parser.add_argument("source", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model_params", type=yaml.safe_load, default={})
    parser.add_argument("--show", type=int, default=0, help="Confirmations to print.")
    flags = parser.parse_args()
    if flags.action == "split":
        split(flags.source, flags.folder)
    else:
        score(flags.source, flags.folder, flags.model_params, flags.show)


if __name__ == "__main__":
    main()
