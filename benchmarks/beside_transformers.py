"""Times a chat.yml model beside transformers and llama.cpp, taking turns on the same input.

beside_transformers.py reply MODEL_DIR MANUAL_DIR ENVIRONMENT    which has torch and transformers
beside_transformers.py train MODEL_DIR MANUAL_DIR ENVIRONMENT
beside_transformers.py llama MODEL_DIR ENVIRONMENT PROGRAMS      it has gguf too; llama.cpp's bin
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import daily_conversations, in_turns, openings, peer, stepper

import seq2seq_ctx

RIVAL = "HuggingFaceTB/SmolLM2-360M-Instruct"  # the smallest whose rating comes near ours
REPLIES, BATCHES = 30, 10


def reply(model_dir, manual_dir, environment):
    bot = seq2seq_ctx.load(model_dir)
    with peer(environment, "chatting.py", RIVAL) as ask:
        variants = {"ours": bot.reply, "transformers": ask}
        in_turns("a reply", variants, openings(manual_dir, REPLIES))


def train(model_dir, manual_dir, environment):
    seq2seq_ctx.runtime.keep_freed_memory()
    seq2seq_ctx.runtime.import_tensorflow()
    from seq2seq_ctx.inference.fitting import reply_batches
    from seq2seq_ctx.inference.trained import Trained
    from seq2seq_ctx.storage.folder import ModelFolder
    from seq2seq_ctx.training.objectives import negative_log_likelihood
    from seq2seq_ctx.training.tensorflow_devices import TensorFlowDevices

    trained = Trained(ModelFolder(model_dir))
    generator, devices = trained.generator, TensorFlowDevices(trained.config)
    dataset = reply_batches(trained, daily_conversations(manual_dir)[:300]).map(lambda x: x)
    batches = list(dataset.take(BATCHES))
    kernels = devices.kernels, devices.adam_kernels
    ours = stepper(generator, negative_log_likelihood, devices, dataset.element_spec, *kernels)
    name, precision = trained.params.pretrained, devices.kernels.dtype
    with peer(environment, "finetuning.py", name, precision) as ask:

        def theirs(batch):
            ids = generator.vocabulary.published_ids[batch.words.ids.numpy()]
            return ask([ids.tolist(), batch.words.lengths.numpy().tolist()])

        taken = in_turns("an update", {"ours": ours, "transformers": theirs}, batches)
    tokens = sum(batch.words.lengths.numpy().sum() for batch in batches)
    for name, times in taken.items():
        print(f"{name}: {tokens / sum(times):.0f} tokens/s in {precision}")


def llama(model_dir, environment, programs):
    """The published decoder alone, since llama.cpp has no place for our context vector."""
    with tempfile.TemporaryDirectory() as folder:
        whole, narrow = Path(folder, "bf16.gguf"), Path(folder, "q8.gguf")
        with peer(environment, "converting.py", Path(model_dir, "pretrained", "decoder"), whole):
            pass
        quiet = {"check": True, "capture_output": True, "text": True}
        subprocess.run([Path(programs, "llama-quantize"), whole, narrow, "Q8_0"], **quiet)
        # As in a usual reply of ours: a shared prompt of 48 tokens, and then 14 steps.
        flags = ["-npp", "48", "-ntg", "14", "-npl", "1,12,1,12", "-pps", "-kvu", "-c", "1024"]
        flags += ["--threads", str(os.process_cpu_count())]
        for file in (whole, narrow):
            line = [Path(programs, "llama-batched-bench"), "-m", file, "--output-format", "jsonl"]
            done = subprocess.run(line + flags, **quiet)
            for row in (json.loads(x) for x in done.stdout.splitlines() if x.startswith("{")):
                print(f"llama.cpp, {file.stem}, {row['pl']} samples: {1000 * row['t']:.0f} ms")


if __name__ == "__main__":
    {"reply": reply, "train": train, "llama": llama}[sys.argv[1]](*sys.argv[2:])
