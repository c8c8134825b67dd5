"""Times the paper's model beside OpenNMT, on the same Cornell pairs cut into the same tokens.

beside_opennmt.py reply MODEL_DIR MANUAL_DIR ENVIRONMENT    which has OpenNMT-tf
beside_opennmt.py train MANUAL_DIR ENVIRONMENT              which has OpenNMT-py

MODEL_DIR is a trained css.yml. `train` trains one from nothing, corpora and classifier included,
and then the peer. Each peer gets that model's vocabulary.
"""

import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import BEAM3, KEEP_MEMORY, command, in_turns, peer

import seq2seq_ctx

# OpenNMT-py ties the encoder's width to the decoder's, so its encoder is half as wide as ours.
MODEL = {"encoder_type": "brnn", "rnn_type": "LSTM", "layers": 1, "hidden_size": 256}
MODEL |= {"word_vec_size": 128, "global_attention": "general", "input_feed": 1}
MODEL |= {"src_vocab": "counts.txt", "src_vocab_size": 31_000, "tgt_vocab_size": 31_000}
MODEL |= {"share_vocab": True, "share_embeddings": True, "save_model": "peer/model"}
MODEL |= {"optim": "adam", "learning_rate": 0.002, "batch_size": 64, "bucket_size": 19_200}
MODEL |= {"num_workers": 0, "report_every": 50, "seed": 1}
# The best recipe found for it: no dropout, and a rate that falls over the last 600 steps.
RECIPE = {"dropout": [0.0], "attention_dropout": [0.0], "train_steps": 1500, "valid_steps": 1500}
RECIPE |= {"start_decay_steps": 900, "decay_steps": 100, "learning_rate_decay": 0.75}
OUR_STEPS = 800  # which reach a lower dev perplexity than that


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_corpus(model_dir, manual_dir, folder):
    """Writes the peers' files. Returns four-turn test dialogues, with their last turn's tokens."""
    seq2seq_ctx.runtime.import_tensorflow()
    import tensorflow as tf

    from seq2seq_ctx.data import corpus
    from seq2seq_ctx.storage.folder import GENERATOR, ModelFolder
    from seq2seq_ctx.text.vocabulary import Vocabulary

    words = ModelFolder(model_dir).read_words(GENERATOR)
    write_lines(folder / "counts.txt", (f"{x.spelling.lower()}\t{x.frequency}" for x in words))
    write_lines(folder / "words.txt", ["<blank>", "<s>", "</s>", *(x.spelling for x in words)])
    vocabulary, draw, dialogues = Vocabulary(words), random.Random(0), []
    splits = corpus.load(seq2seq_ctx.load_config(manual_dir=manual_dir), "cornell")
    for name, split in splits.items():
        tokens = vocabulary.tokenize(split.turns.values)[:, :49]
        joined = split.turns.with_values(tf.strings.reduce_join(tokens, axis=1, separator=" "))
        lines = [[turn.decode().lower() for turn in each] for each in joined.to_list()]
        pairs = [pair for each in lines for pair in itertools.pairwise(each) if all(pair)]
        draw.shuffle(pairs)
        for side, ending in enumerate(("src", "tgt")):
            write_lines(folder / f"{name}.{ending}", (pair[side] for pair in pairs))
        if name == "test":
            for turns, cut in zip(split.turns.to_list(), lines, strict=True):
                ends = range(4, len(turns))
                dialogues += [(b"\n".join(turns[n - 4 : n]), cut[n - 1].split()) for n in ends]
    return draw.sample(dialogues, 1024)


def reply(model_dir, manual_dir, environment, folder):
    seq2seq_ctx.runtime.import_tensorflow_to_reply()
    import tensorflow as tf

    dialogues = write_corpus(model_dir, manual_dir, folder)
    loaded = tf.saved_model.load(
        str(seq2seq_ctx.export(model_dir, folder / "ours", "greedy", BEAM3))
    )

    def ours(batch):
        return loaded.signatures["serving_default"](dialogue=tf.constant([x for x, _ in batch]))

    with peer(environment, "translating.py", folder) as ask:
        variants = {"ours": ours, "OpenNMT-tf": lambda batch: ask([x for _, x in batch])}
        in_turns("beam 3, batch 1", variants, [[each] for each in dialogues[:200]])
        dialogues.sort(key=lambda each: len(each[1]))
        in_turns(
            "beam 3, 32 batches of 32",
            variants,
            list(itertools.batched(dialogues, 32, strict=True)),
        )


def train(manual_dir, environment, folder):
    flags = ["--config_paths=example_configs/css.yml", f"--train_steps={OUR_STEPS}"]
    flags += ["--manual_dir", manual_dir, "--output_dir", folder / "ours"]
    command("ours, whole", "train", *flags, "--data_dir", folder / "data")
    summary = json.loads((folder / "ours" / "summary.json").read_text())
    for key in ("target_tokens_per_second", "dev_perplexity", "train_seconds", "act_train_seconds"):
        print(f"ours, {key}: {summary[key]:.1f}", flush=True)

    write_corpus(folder / "ours", manual_dir, folder)
    data = {
        x: {"path_src": f"{y}.src", "path_tgt": f"{y}.tgt"}
        for x, y in (("all", "train"), ("valid", "dev"))
    }
    (folder / "peer.yml").write_text(json.dumps(MODEL | RECIPE | {"data": data}))
    line = [Path(environment, "bin", "onmt_train").absolute(), "-config", "peer.yml"]
    options = {"cwd": folder, "env": os.environ | KEEP_MEMORY, "stderr": subprocess.PIPE}
    log = ""
    with subprocess.Popen(line, text=True, **options) as child:
        for entry in child.stderr:
            print(entry, end="", file=sys.stderr)
            log += entry
    if child.returncode:
        sys.exit("OpenNMT-py failed.")
    reports = re.findall(r"/ *(\d+) tok/s; *(\d+) sec", log)
    rates = [int(rate) for rate, _ in reports[1:]]  # the first holds its start-up
    print(f"OpenNMT-py: {sum(rates) / len(rates):.0f} tokens/s, {reports[-1][1]} s")
    for perplexity in re.findall(r"Validation perplexity: (\S+)", log):
        print(f"OpenNMT-py: dev perplexity {perplexity}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"reply": reply, "train": train}[sys.argv[1]](*sys.argv[2:], Path(scratch))
