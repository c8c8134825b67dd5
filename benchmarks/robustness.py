"""Kills a training run 20 times and compares it with a whole one; then watches memory. Linux only.

Usage: robustness.py MODEL_DIR MANUAL_DIR. A checkpoint is written at every step, so most kills
land in a save.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from serve import megabytes

TRAIN = [sys.executable, "-m", "seq2seq_ctx", "train"]


def kills(scratch):
    flags = ["--config_paths=example_configs/demo.yml", "--train_steps=500"]
    flags += ["--model_params={dropout_ramp_epochs: 0}"]
    quiet, draw = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}, random.Random(0)
    subprocess.run([*TRAIN, *flags, f"--output_dir={scratch}/whole"], check=True, **quiet)
    line = [*TRAIN, *flags, f"--output_dir={scratch}/parts", "--save_checkpoints_steps=1"]

    def written():
        return max((p.stat().st_mtime for p in scratch.glob("parts/checkpoints/*.npz")), default=0)

    for _ in range(20):
        before = written()
        with subprocess.Popen(line, **quiet) as trainer:
            while written() == before and trainer.poll() is None:
                time.sleep(0.01)
            time.sleep(draw.uniform(0, 1.5))
            assert trainer.poll() is None, "a run ended before it was killed"
            trainer.kill()
    subprocess.run(line, check=True, **quiet)
    whole, parts = (np.load(scratch / n / "checkpoints/generator.npz") for n in ("whole", "parts"))
    gap = max(np.abs(whole[name] - parts[name]).max() for name in whole if name != "notes")
    print(f"After 20 kills, the weights differ from a whole run's by at most {gap}", flush=True)


def memory(scratch, model_dir, manual_dir):
    flags = [f"--context_model={model_dir}", f"--manual_dir={manual_dir}", "--train_steps=250"]
    flags += [
        "--dialogue_corpus=dailydialog",
        "--eval_every_n_steps=5",
        f"--output_dir={scratch}/m",
    ]
    line = [*TRAIN, *flags, "--early_stopping_patience=0"]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as trainer:
        sizes = [megabytes(trainer.pid) for said in trainer.stderr if b"dev loss" in said]
    print(f"MB at every fifth of {len(sizes)} evaluations: {sizes[4::5]}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        kills(Path(folder))
        memory(Path(folder), *sys.argv[1:])
