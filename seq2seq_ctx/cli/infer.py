"""Write one reply for each line or conversation of input, in order."""

import argparse

from seq2seq_ctx.cli import common, infer_tasks, inputs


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
    common.required(flags.model_dir)
    dialogues = [each.turns[:-1] if each.answered else each.turns for each in inputs.read(flags)]
    bot = common.load_bot(flags)
    if not bot.acts and not flags.dialogues:  # a tab in a source is no break between turns
        dialogues = [["\t".join(turns)] for turns in dialogues]
    for reply in bot.reply_batch(dialogues, seed=flags.seed, act=flags.act):
        pairs = (f"{text}\t{score:.3f}" for text, score in reply.nbest)
        print("\t".join(pairs) if flags.nbest else reply.text)
