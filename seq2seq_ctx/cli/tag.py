"""Write the dialogue act of each utterance, and its probability."""

import argparse
import json

from seq2seq_ctx import api
from seq2seq_ctx.cli import common, inputs
from seq2seq_ctx.corpora.dialogue import speakers_of


def add_flags(parser: argparse.ArgumentParser) -> None:
    common.add_model_flag(parser)
    inputs.add_flags(parser, "an utterance, or a conversation's turns separated by tabs,")
    parser.add_argument(
        "--json", action="store_true", help="Write JSON with every act's probability."
    )


def run(flags: argparse.Namespace) -> None:
    model_dir = common.required(flags.model_dir)
    found, bot = inputs.read(flags, "tag"), api.load(model_dir)
    if all(len(each.turns) == 1 for each in found):
        tags = bot.tag([each.turns[0] for each in found])
    else:
        speakers = [speakers_of(each.turns, each.speakers) for each in found]
        tagged = bot.tag_conversations([each.turns for each in found], speakers)
        tags = [tag for conversation in tagged for tag in conversation]
    for tag in tags:
        print(json.dumps(vars(tag)) if flags.json else f"{tag.act}\t{tag.probability:.3f}")
