"""Asks a model for each act, and prints how often another model's classifier finds that act.

Usage: steering.py MODEL_DIR JUDGE_DIR CONTEXTS [FOLDER]. CONTEXTS is a JSON list of
{"context": [turns]}. The replies go to FOLDER, a JSON list for each act, to be rated.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import seq2seq_ctx
from seq2seq_ctx.corpora.dialogue import ACTS, act_names


def main(model_dir, judge_dir, contexts, folder=None):
    bot, judge = seq2seq_ctx.load(model_dir), seq2seq_ctx.load(judge_dir)
    dialogues = [each["context"] for each in json.loads(Path(contexts).read_bytes())]
    for name in ("question", "opinion", "acceptance", "rejection"):
        act, replies = ACTS[act_names(ACTS)[name]], bot.reply_batch(dialogues, act=name)
        texts = [reply.text for reply in replies]
        own, other = (sum(x.act == act for x in xs) / len(xs) for xs in (replies, judge.tag(texts)))
        ((commonest, count),) = Counter(texts).most_common(1)
        print(
            f"{name}: {own:.1%}, by the judge {other:.1%}; {len(set(texts))} different replies; "
            f"{commonest!r} is {count / len(texts):.1%}"
        )
        if folder:
            Path(folder, f"{name}.json").write_text(json.dumps(texts))


if __name__ == "__main__":
    main(*sys.argv[1:])
