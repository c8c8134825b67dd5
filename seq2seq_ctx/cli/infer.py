"""Write one reply for each line or conversation of input, in order."""

import argparse

from seq2seq_ctx.cli import common, infer_tasks, inputs
from seq2seq_ctx.corpora.own import one_line


def add_flags(parser: argparse.ArgumentParser) -> None:
    common.add_reply_flags(parser)
    inputs.add_flags(parser, "a prompt, or a dialogue's turns separated by tabs,")
    parser.add_argument(
        "--nbest",
        action="store_true",
        help="Write every reply found, best first, as tab-separated pairs of reply and score.",
    )
    infer_tasks.add_flags(parser)


def run(flags: argparse.Namespace) -> None:
    if infer_tasks.wanted(flags):
        return infer_tasks.run(flags)
    bot = common.load_bot(flags)
    # In tf-seq2seq's sources, whose models have no acts, a tab is no break between turns.
    dialogues = inputs.read_dialogues(flags, tabs_separate=bool(bot.acts) or bot.declines)
    for reply in bot.reply_batch(dialogues, seed=flags.seed, act=flags.act):
        line = one_line if bot.declines else str  # an approved answer may have several
        pairs = (f"{line(text)}\t{score:.3f}" for text, score in reply.nbest)
        print("\t".join(pairs) if flags.nbest else line(reply.text))
