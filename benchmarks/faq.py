"""How often faq.yml is right, and how fast its export answers.

faq.py accuracy FOLDER    FOLDER has banking77_{train,test}.csv, shop.csv, shop_paraphrases.csv
                          and shop_out_of_scope.txt
faq.py speed FOLDER ENVIRONMENT    which has sentence-transformers
"""

import csv
import sys
import tempfile
from collections import Counter
from pathlib import Path

from timing import in_turns, peer

import seq2seq_ctx

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def made(pairs, scratch):
    with open(scratch / "faq.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("question", "answer"), *pairs])
    places = {"dialogues": scratch / "faq.csv", "output_dir": scratch / "model"}
    print(seq2seq_ctx.train("example_configs/faq.yml", **places))
    return seq2seq_ctx.load(scratch / "model")


def report(name, bot, pairs, outside):
    replies, counts = bot.reply_batch([[question] for question, _ in pairs]), Counter()
    for reply, (_, answer) in zip(replies, pairs, strict=True):
        counts["right if it never declined"] += reply.nbest[0].text == answer
        counts["right"] += reply.answered and reply.text == answer
        counts["wrong"] += reply.answered and reply.text != answer
    declined = sum(not reply.answered for reply in bot.reply_batch([[x] for x in outside]))
    shares = ", ".join(f"{key} {count / len(pairs):.1%}" for key, count in counts.items())
    print(f"{name}: {shares}; {declined} of {len(outside)} outside questions declined", flush=True)


def accuracy(folder, scratch):
    outside = (folder / "shop_out_of_scope.txt").read_text("utf-8").splitlines()
    bot = made(shop := rows(folder / "shop.csv"), scratch)
    report("shop, as written", bot, shop, outside)
    report("shop, paraphrased", bot, rows(folder / "shop_paraphrases.csv"), outside)
    train, test = (rows(folder / f"banking77_{split}.csv") for split in ("train", "test"))
    seen = Counter()
    few = [row for row in train if seen.update([row[1]]) or seen[row[1]] <= 10]
    report("Banking77, 10 for each answer", made(few, scratch), test, outside)
    report("Banking77", made(train, scratch), test, outside)


def speed(folder, scratch, environment):
    seq2seq_ctx.runtime.import_tensorflow_to_reply()
    import tensorflow as tf

    made(train := rows(folder / "banking77_train.csv"), scratch)
    loaded = tf.saved_model.load(str(seq2seq_ctx.export(scratch / "model", scratch / "export")))

    def ours(question):
        return loaded.signatures["serving_default"](dialogue=tf.constant([question]))

    with peer(environment, "searching.py", ENCODER) as ask:
        ask([question for question, _ in train])
        questions = [question for question, _ in rows(folder / "banking77_test.csv")[::10]]
        in_turns("an answer", {"ours": ours, "sentence-transformers": ask}, questions)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        action = {"accuracy": accuracy, "speed": speed}[sys.argv[1]]
        action(Path(sys.argv[2]), Path(temporary), *sys.argv[3:])
