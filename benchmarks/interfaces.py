"""Times each command and Python call of the small models, on small and large inputs. Linux only.

Usage: interfaces.py MODEL_DIR MANUAL_DIR [PART...], where a part is data, train, commands or
python. MANUAL_DIR holds the three corpora. Each line is a name, its figure and any peak memory.
"""

import itertools
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import BEAM3, call, command, daily_conversations, in_turns, process, run_parts

import seq2seq_ctx
from seq2seq_ctx.corpora.cornell import read_cornell
from seq2seq_ctx.corpora.swda import read_swda

TRAINING = "--train_minutes=0.3"
PREPARING = """
import sys, time, seq2seq_ctx
from seq2seq_ctx import load_config
seq2seq_ctx.runtime.collect_garbage_seldom()
seq2seq_ctx.runtime.import_tensorflow()
from seq2seq_ctx.data import corpus
config = load_config(manual_dir=sys.argv[1], data_dir=sys.argv[2])
corpus.load_dialogues(config), corpus.load_labelled(config)
"""


class Bench:
    def __init__(self, model, manual, scratch):
        self.model, self.manual, self.scratch = model, manual, scratch
        self.daily = daily_conversations(manual)
        self.films = [d.turns for d in read_cornell(manual / "cornell_movie_dialogs_corpus.zip")]

    def file(self, name, lines):
        (self.scratch / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return self.scratch / name

    def corpus(self, name, conversations):
        return self.file(f"{name}.jsonl", (json.dumps({"turns": t}) for t in conversations))

    def cornell(self, times):
        """Each copy of a conversation differs by one word, or the copies would count as one."""
        copies = ([f"{n} {t[0]}", *t[1:]] for n in range(times) for t in self.films)
        return self.corpus(f"cornell_{times}", copies)

    def data(self):
        for state in ("from their archives", "cached"):
            process(f"Cornell and SwDA, {state}", "-c", PREPARING, self.manual, self.scratch)
        inputs = {"DailyDialog": self.corpus("daily", self.daily)}
        inputs |= {f"Cornell x {times}": self.cornell(times) for times in (1, 10)}
        if (self.manual / "opensubtitles").exists():
            inputs["subtitles"] = self.manual / "opensubtitles"
        for name, path in inputs.items():
            command(f"inspect {name}", "inspect", "--dialogues", path, "--data_dir", self.scratch)

    def train(self):
        draw = random.Random(0)
        many = [[f"{turn} w{draw.randrange(200_000)}" for turn in turns] for turns in self.films]
        long = [[" ".join(turns)] * 40 for turns in self.daily[:2000]]
        runs = {name: [] for name in ("css", "css_plus", "baseline1", "baseline2")}
        runs["css, DailyDialog"] = ["--dialogue_corpus=dailydialog"]
        runs["css, long turns and histories"] = ["--dialogues", self.corpus("long", long)]
        runs["css, 100,000 words"] = ["--dialogues", self.corpus("many", many)]
        runs["css, 100,000 words"] += ["--model_params={vocab_size: 100000}"]
        runs |= {f"css, Cornell x {n}": ["--dialogues", self.cornell(n)] for n in (1, 10)}
        for name, flags in runs.items():
            if name == "css_plus":
                flags = ["--model_params={classifier.history: 0}"]
            self.trained(name, name.partition(",")[0], *flags, "--context_model", self.model)
        self.translation()

    def translation(self):
        pairs = [pair for turns in self.daily for pair in itertools.pairwise(turns)]
        flags = []
        for split, rows in (("train", pairs[200:]), ("dev", pairs[:200])):
            sides = [str(self.file(f"{split}{n}", (row[n] for row in rows))) for n in (0, 1)]
            params = {"source_files": sides[:1], "target_files": sides[1:]}
            pipeline = {"class": "ParallelTextInputPipeline", "params": params}
            flags += [f"--input_pipeline_{split}={json.dumps(pipeline)}"]
        words = self.file("words", {word for pair in pairs for word in pair[1].split()})
        flags += [f"--model_params={{vocab_source: {words}, vocab_target: {words}}}"]
        for size in ("small", "medium", "large"):
            self.trained(f"nmt_{size}, DailyDialog", f"nmt_{size}", *flags, "--batch_size=32")

    def trained(self, name, config, *flags):
        output = Path(tempfile.mkdtemp(dir=self.scratch))
        places = ["--output_dir", output, "--manual_dir", self.manual, "--data_dir", self.scratch]
        config = f"--config_paths=example_configs/{config}.yml"
        command(f"train {name}", "train", config, TRAINING, *places, *flags)
        rate = json.loads((output / "summary.json").read_text())["target_tokens_per_second"]
        print(f"  {rate:.0f} tokens/s", flush=True)

    def commands(self):
        model = ["--model_dir", self.model]
        turns = [turn for each in self.daily for turn in each]
        prompts = self.file("prompts", random.Random(0).sample(turns, 10_000))
        calls = read_swda(self.manual / "swda.zip", "default")
        utterances = [turn for each in calls for turn in each.turns]
        beam3 = ["--decoding=greedy", f"--model_params={json.dumps(BEAM3)}"]
        process("import tensorflow", "-c", "import tensorflow")
        command("--help", "train", "--help")
        command("chat, to its first reply", "chat", *model, stdin=b"How are you?\n")
        command("infer, 1 prompt", "infer", *model, *beam3, stdin=b"How are you?\n")
        command("infer, 10,000 prompts, beam 3", "infer", *model, *beam3, prompts)
        command("infer, 2,000 prompts", "infer", *model, self.file("fewer", turns[:2000]))
        command("tag, 1 utterance", "tag", *model, stdin=b"Yeah.\n")
        command(f"tag, {len(utterances):,} of SwDA", "tag", *model, self.file("swda", utterances))
        command("export", "export", *model, "--export_dir", self.scratch / "serving")
        report = ["--output_dir", self.scratch, "--manual_dir", self.manual, "--no_sweep"]
        command("evaluate, no sweep", "evaluate", *model, *report)

    def python(self):
        bot, turns = seq2seq_ctx.load(self.model), [t for each in self.daily[:200] for t in each]
        short = [each[:4] for each in self.daily[:100]]
        self.beside_chat(bot, turns[:100])
        call("reply, 4 turns", bot.reply, short)
        call("reply, 1,000 turns", bot.reply, [turns[:1000]] * 10)
        call("reply, 700 turns as one", bot.reply, [" ".join(turns[:700])] * 10)
        call("reply_batch, 200 dialogues", bot.reply_batch, [self.daily[:200]])
        call("score", lambda each: bot.score(each[:-1], each[-1]), short)
        call("tag, 1 utterance", bot.tag, turns[:100])
        call("tag_conversation, 1,000 turns", bot.tag_conversation, [turns[:1000]] * 10)

    def beside_chat(self, bot, prompts):
        """The command also tags each prompt, so the call does too."""
        line = [sys.executable, "-m", "seq2seq_ctx", "chat", "--model_dir", self.model]
        with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chat:

            def typed(prompt):
                chat.stdin.write(f"/reset\n{prompt}\n".encode())
                chat.stdin.flush()
                return next(line for line in chat.stdout if line.startswith(b"bot:"))

            variants = {"Python": lambda x: (bot.tag_conversation(x), bot.reply(x)), "chat": typed}
            in_turns("a turn", variants, prompts)


if __name__ == "__main__":
    run_parts(Bench, ("data", "train", "commands", "python"), *sys.argv[1:])
