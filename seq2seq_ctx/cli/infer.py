"""Write one reply for each line or conversation of input, in order."""

import argparse

from seq2seq_ctx.cli import common, inputs


def add_flags(parser: argparse.ArgumentParser) -> None:
    common.add_reply_flags(parser)
    inputs.add_flags(parser, "a prompt, or a dialogue's turns separated by tabs,")
    parser.add_argument(
        "--nbest",
        action="store_true",
        help="Write every reply found, best first, as tab-separated pairs of reply and score.",
    )


def run(flags: argparse.Namespace) -> None:
    dialogues = [each.turns[:-1] if each.answered else each.turns for each in inputs.read(flags)]
    for reply in common.load_bot(flags).reply_batch(dialogues, seed=flags.seed, act=flags.act):
        pairs = (f"{text}\t{score:.3f}" for text, score in reply.nbest)
        print("\t".join(pairs) if flags.nbest else reply.text)
