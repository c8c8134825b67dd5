"""Write random sources.txt and targets.txt, for learning to copy or to reverse."""

import argparse
import random
from pathlib import Path

from seq2seq_ctx.errors import ConfigError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--type", choices=["copy", "reverse"], default="copy", help="The task.")
    parser.add_argument("--vocab_size", type=int, default=100, help="Different tokens.")
    parser.add_argument("--num_examples", type=int, default=10_000, help="Lines.")
    parser.add_argument("--min_len", type=int, default=5, help="Fewest tokens in a line.")
    parser.add_argument("--max_len", type=int, default=40, help="Most tokens in a line.")
    parser.add_argument("--output_dir", type=Path, required=True, help="Where the files go.")
    parser.add_argument("--seed", type=int, help="By default, each run differs.")


def run(flags: argparse.Namespace) -> None:
    if flags.min_len > flags.max_len:
        raise ConfigError(f"--min_len is {flags.min_len}, above --max_len, {flags.max_len}.")
    draw, tokens = random.Random(flags.seed), [*map(str, range(flags.vocab_size - 1)), "笑"]
    lengths = [draw.randint(flags.min_len, flags.max_len) for _ in range(flags.num_examples)]
    lines = [draw.choices(tokens, k=length) for length in lengths]
    flags.output_dir.mkdir(parents=True, exist_ok=True)
    for name, step in (("sources", 1), ("targets", -1 if flags.type == "reverse" else 1)):
        text = "".join(" ".join(line[::step]) + "\n" for line in lines)
        (flags.output_dir / f"{name}.txt").write_text(text, encoding="utf-8")
