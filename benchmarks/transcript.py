"""Plays prompts as conversations, and prints a table of prompts and replies for a judge to score.

Usage: transcript.py MODEL_DIR PROMPTS [DECODING]
"""

import sys
from pathlib import Path

import seq2seq_ctx
from seq2seq_ctx.corpora.prompts import read_prompts


def main(model_dir, prompts, decoding="default"):
    bot = seq2seq_ctx.load(model_dir)
    from seq2seq_ctx.evaluation.experiment import play

    print("prompt\treply")
    for turns in play(bot, read_prompts(Path(prompts)), decoding):
        for prompt, reply in zip(turns[::2], turns[1::2], strict=True):
            print(" ".join(prompt.split()), reply, sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
