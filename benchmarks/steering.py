"""Asks a model for each act after held-out dialogues, and prints how often it got that act.

Usage: steering.py MODEL_DIR MANUAL_DIR [JUDGE_DIR]. The model reranks by its own tagger, so the
act classifier of another model folder, JUDGE_DIR, gives a second opinion.
"""

import sys
from collections import Counter

from reply import held_out_dialogues

import seq2seq_ctx
from seq2seq_ctx.corpora.dialogue import ACTS, act_names


def main(model_dir, manual_dir, judge_dir=None):
    bot, judge = seq2seq_ctx.load(model_dir), seq2seq_ctx.load(judge_dir or model_dir)
    dialogues = [each.decode().split("\n") for each in held_out_dialogues(manual_dir, 300)]
    for name in ("question", "opinion", "statement", "acceptance", "rejection"):
        act, replies = ACTS[act_names(ACTS)[name]], bot.reply_batch(dialogues, act=name)
        texts = [reply.text for reply in replies]
        own, other = (sum(x.act == act for x in xs) / len(xs) for xs in (replies, judge.tag(texts)))
        ((commonest, count),) = Counter(texts).most_common(1)
        print(
            f"{name}: {own:.1%}, by the judge {other:.1%}; {len(set(texts))} different replies; "
            f"{commonest!r} is {count / len(texts):.1%}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
