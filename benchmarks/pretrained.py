"""Times chat.yml and faq.yml through each interface, on small and large inputs. Linux only.

Usage: pretrained.py MODEL_DIR MANUAL_DIR [PART...], where a part is pieces, train, chat, evaluate
or faq. MODEL_DIR is a trained chat.yml; for the chat part, any reply model will do. The inputs are
from DailyDialog.
"""

import csv
import itertools
import json
import sys

import serve
from timing import call, command, daily_conversations, openings, run_parts

import seq2seq_ctx


class Bench:
    def __init__(self, model, manual, scratch):
        self.model, self.manual, self.scratch = model, manual, scratch
        self.talks = daily_conversations(manual)
        self.turns = [turn for each in self.talks for turn in each]

    def conversations(self, name, talks):
        (self.scratch / name).write_text("".join(json.dumps({"turns": x}) + "\n" for x in talks))
        return self.scratch / name

    def pieces(self):
        bot = seq2seq_ctx.load(self.model)
        import tensorflow as tf

        from seq2seq_ctx.inference.signatures import signature
        from seq2seq_ctx.text.exact import ExactVocabulary, learn_tokens

        texts = tf.constant(self.turns[:20_000])
        call(
            "exact tokens, learned from 20,000 turns", lambda x: learn_tokens([x], 31_000), [texts]
        )
        vocabulary = ExactVocabulary(learn_tokens([texts], 31_000))
        encode = signature(lambda x: {"ids": vocabulary.encode(vocabulary.tokens(x)).values}, "x")
        for size, times in ((1, 20), (1000, 2)):
            lists = [self.turns[-size * n - size : -size * n] for n in range(1, times + 1)]
            call(f"exact tokens, {size:,} turns", lambda x: encode(tf.constant(x)), lists)
            call(f"context_vectors, {size:,} turns", bot.context_vectors, lists)
            call(f"rank, {size:,} candidates", lambda x: bot.rank(self.talks[0][:3], x), lists)

    def train(self):
        talks = self.conversations("talks.jsonl", self.talks[:540])
        flags = ["--config_paths=example_configs/chat.yml", "--context_model", self.model]
        flags += ["--dialogues", talks, "--data_dir", self.scratch]
        flags += ["--train_steps=10", "--schedule=train", "--model_params={ranker.train_epochs: 2}"]
        for backend in ("tensorflow", "jax"):
            output = ["--output_dir", self.scratch / backend]
            command(f"train chat.yml, {backend}", "train", *flags, *output, KERAS_BACKEND=backend)
            summary = json.loads((self.scratch / backend / "summary.json").read_text())
            print(f"  {summary['train_seconds']:.0f} s of that for 10 steps, tracing included")

    def chat(self):
        self.replies(self.model.name, self.model, openings(self.manual, 40))

    def evaluate(self):
        tests = self.conversations("tests.jsonl", [turns[:4] for turns in self.talks[-10:]])
        flags = ["--model_dir", self.model, "--test_dialogues", tests, "--data_dir", self.scratch]
        command("chat.yml, evaluate 10 talks", "evaluate", *flags, "--output_dir", self.scratch)

    def faq(self):
        for size, backend in ((100, "jax"), (100, "tensorflow"), (10_000, "tensorflow")):
            pairs = dict(pair for each in self.talks for pair in itertools.pairwise(each))
            rows = itertools.islice(pairs.items(), size)
            with open(self.scratch / "faq.csv", "w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([("question", "answer"), *rows])
            flags = ["--config_paths=example_configs/faq.yml", "--output_dir", self.scratch / "faq"]
            flags += ["--dialogues", self.scratch / "faq.csv"]
            command(f"train faq.yml, {size:,}, {backend}", "train", *flags, KERAS_BACKEND=backend)
        self.replies("faq.yml", self.scratch / "faq", [[turn] for turn in self.turns[-1000:]])

    def replies(self, name, model, dialogues):
        flags, count, export = (
            ["--model_dir", model],
            len(dialogues),
            self.scratch / f"{name}.export",
        )
        lines = "".join("\t".join(turns) + "\n" for turns in dialogues).encode()
        command(f"{name}, chat to its first reply", "chat", *flags, stdin=b"How are you?\n")
        command(f"{name}, infer {count:,}", "infer", *flags, stdin=lines)
        command(f"{name}, export", "export", *flags, "--export_dir", export)
        size = sum(each.stat().st_size for each in export.rglob("*")) // 10**6
        print(f"{name}, the export's size: {size} MB")
        for interface, path in (("Python", model), ("SavedModel", export)):
            bot = seq2seq_ctx.load(path)
            call(f"{name}, {interface}, a reply", bot.reply, dialogues[:12])
            call(f"{name}, {interface}, to 1,000 turns", bot.reply, [self.turns[:1000]])
        del bot
        serve.under_load(export, ["\n".join(turns) for turns in dialogues])


if __name__ == "__main__":
    run_parts(Bench, ("pieces", "train", "chat", "evaluate", "faq"), *sys.argv[1:])
