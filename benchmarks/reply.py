"""Times replying through an export, text in to text out, on Cornell's test conversations.

Usage: reply.py MODEL_DIR [MANUAL_DIR]. Each dialogue has four turns. "beam3" is plain beam search
of width 3 with every reply forced to 13 tokens, END included; "default" is the default decoding.
Each op has one thread, as in the commands; TF_NUM_INTRAOP_THREADS=0 gives TensorFlow's default.
"""

import json
import random
import statistics
import sys
import tempfile
import time

from seq2seq_ctx import load_config, runtime

BEAM3 = {
    "inference.beam_search.beam_width": 3,
    "inference.min_length": 12,
    "inference.max_length": 12,
}


def held_out_dialogues(manual_dir, count=1024):
    from seq2seq_ctx.data import corpus

    split = corpus.load(load_config(manual_dir=manual_dir), "cornell", ["test"])["test"]
    windows = [t[end - 4 : end] for t in split.turns.to_list() for end in range(4, len(t))]
    return [b"\n".join(turns) for turns in random.Random(0).sample(windows, count)]


def measure(export_dir, dialogues):
    import tensorflow as tf

    loaded = tf.saved_model.load(str(export_dir))

    def seconds(batch):
        start = time.perf_counter()
        loaded.signatures["serving_default"](dialogue=tf.constant(batch))["reply"].numpy()
        return time.perf_counter() - start

    seconds(dialogues[:2])
    single = statistics.median(seconds([dialogue]) for dialogue in dialogues[:200])
    by_length = sorted(dialogues, key=lambda dialogue: len(dialogue.rpartition(b"\n")[2]))
    batched = sum(seconds(by_length[i : i + 32]) for i in range(0, len(by_length), 32))
    return {
        "median_ms_batch_1": round(1000 * single, 1),
        "replies_per_second_batch_32": round(len(dialogues) / batched, 1),
    }


def main(model_dir, manual_dir=None):
    runtime.keep_freed_memory()
    runtime.one_thread_an_op()
    runtime.import_tensorflow()
    from seq2seq_ctx.inference.export import export

    dialogues = held_out_dialogues(manual_dir)
    with tempfile.TemporaryDirectory() as base:
        for name, decoding, params in (("beam3", "greedy", BEAM3), ("default", "default", {})):
            version = export(model_dir, base, decoding, params)
            print(name, json.dumps(measure(version, dialogues)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
