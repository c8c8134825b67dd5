"""How often faq.yml is right, and how fast its export answers.

faq.py accuracy FOLDER    FOLDER has banking77_{train,test}.csv, shop.csv, shop_paraphrases.csv
                          and shop_out_of_scope.txt
faq.py speed FOLDER PYTHON    PYTHON is of an environment with sentence-transformers
"""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TIMED, ROUNDS = 200, 3


def rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def made(pairs, scratch):
    import seq2seq_ctx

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


def median_ms(answer, folder):
    """Of one question at a time, from text to text."""
    seconds = []
    for question, _ in rows(folder / "banking77_test.csv")[::15][:TIMED]:
        start = time.perf_counter()
        answer(question)
        seconds.append(time.perf_counter() - start)
    return round(1000 * statistics.median(seconds), 2)


def peer(folder, scratch):
    del sys.path[0]  # or transformers would take our kernels.py for a package that it knows
    import torch
    from sentence_transformers import SentenceTransformer, util

    model, train = SentenceTransformer(ENCODER), rows(folder / "banking77_train.csv")
    options = {"convert_to_tensor": True, "normalize_embeddings": True}
    stored = model.encode([question for question, _ in train], **options)

    def answer(question):
        hits = util.semantic_search(
            model.encode(question, **options), stored, top_k=5, score_function=util.dot_score
        )
        return train[hits[0][0]["corpus_id"]][1]

    print(json.dumps({"threads": torch.get_num_threads()}), flush=True)
    for _ in sys.stdin:
        print(median_ms(answer, folder), flush=True)


def speed(folder, scratch, python):
    import seq2seq_ctx

    made(rows(folder / "banking77_train.csv"), scratch)
    version = seq2seq_ctx.export(scratch / "model", scratch / "export")
    import tensorflow as tf

    loaded = tf.saved_model.load(str(version))

    def answer(question):
        return loaded.signatures["serving_default"](dialogue=tf.constant([question]))[
            "reply"
        ].numpy()

    line = [python, __file__, "peer", folder]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        print("sentence-transformers:", other.stdout.readline().strip())
        for _ in range(ROUNDS):
            print(file=other.stdin, flush=True)
            theirs = other.stdout.readline().strip()
            print(f"ours {median_ms(answer, folder)} ms, theirs {theirs} ms", flush=True)
        other.stdin.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        action = {"accuracy": accuracy, "speed": speed, "peer": peer}[sys.argv[1]]
        action(Path(sys.argv[2]), Path(temporary), *sys.argv[3:])
