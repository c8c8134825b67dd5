"""What the benchmarks share: clocks, real conversations, and peers that take turns with us."""

import contextlib
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from seq2seq_ctx.corpora.dailydialog import read_dailydialog

# Our commands keep freed memory in the process. A peer that did not would lose time in page faults.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(4 << 30), "MALLOC_TRIM_THRESHOLD_": str(8 << 30)}
KEEP_MEMORY["MALLOC_TOP_PAD_"] = str(1 << 29)

# Plain beam search, with every reply made 13 tokens long, END included.
BEAM3 = {"inference.beam_search.beam_width": 3}
BEAM3 |= {"inference.min_length": 12, "inference.max_length": 12}


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def call(name, function, inputs):
    """Prints the median time of `function` on the inputs. The first also warms it up."""
    function(inputs[0])
    median = statistics.median(seconds(function, each) for each in inputs)
    print(f"{name}: {1000 * median:.1f} ms", flush=True)


def process(name, *arguments, stdin=b"", **environment):
    """Runs Python, and prints how long it took from launch to exit, and its peak memory."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        line, pipes = [sys.executable, *map(str, arguments)], {"stdout": log, "stderr": log}
        child = subprocess.Popen(line, stdin=subprocess.PIPE, env=os.environ | environment, **pipes)
        child.stdin.write(stdin)
        child.stdin.close()
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode()[-2000:])
    print(f"{name}: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss // 1024} MB", flush=True)


def command(name, *arguments, **options):
    process(name, "-m", "seq2seq_ctx", *arguments, **options)


def daily_conversations(manual_dir):
    return [each.turns for each in read_dailydialog(Path(manual_dir, "ijcnlp_dailydialog.zip"))]


def openings(manual_dir, count):
    """The first one, three or five turns of some conversations from DailyDialog."""
    chosen = random.Random(0).sample(daily_conversations(manual_dir), count)
    return [turns[:size] for turns, size in zip(chosen, itertools.cycle((1, 3, 5)))]


@contextlib.contextmanager
def peer(environment, script, *arguments):
    """Starts a script of peers/ in a virtual environment. Gives a function that asks it to work.

    Each request and answer is a line of JSON. It waits in between, so the two sides can take turns
    and meet the same changes in the machine's speed.
    """
    line = [Path(environment, "bin", "python").absolute(), Path(__file__).parent / "peers" / script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    own = {key: value for key, value in os.environ.items() if not key.startswith("TF_NUM_")}
    with subprocess.Popen([*line, *map(str, arguments)], env=own | KEEP_MEMORY, **pipes) as child:

        def ask(request):
            print(json.dumps(request), file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        yield ask


def in_turns(work, variants, inputs):
    """Gives every input to every variant, in a random order. Returns the seconds that each took."""
    taken, draw = {name: [] for name in variants}, random.Random(0)
    for function in variants.values():
        function(inputs[0])
    for each in inputs:
        for name in draw.sample(list(variants), len(variants)):
            taken[name].append(seconds(variants[name], each))
    for name, times in taken.items():
        figures = f"median {1000 * statistics.median(times):.1f} ms, {sum(times):.2f} s in all"
        print(f"{work}, {name}: {figures}", flush=True)
    return taken


def stepper(learner, objective, devices, specs, kernels, adam):
    """The trainer's own update on TensorFlow, as a function of a batch with those `specs`."""
    from seq2seq_ctx.storage.weights import weights_of
    from seq2seq_ctx.training.optimizer import Optimizer
    from seq2seq_ctx.training.step import StepNumbers, Update
    from seq2seq_ctx.training.tensorflow_devices import NUMBERS
    from seq2seq_ctx.training.tensorflow_step import TensorFlowStep

    learner.model.use_kernels(kernels)
    optimizer = Optimizer(learner.model.config.optimizer, weights_of(learner), adam)
    step = TensorFlowStep(Update(learner.model, objective, optimizer), lambda function: function)
    traced = devices.function(step, [specs, NUMBERS])
    numbers = StepNumbers(np.int32(0), *np.float32([900, 1e-4, 1, 1]))
    return lambda batch: float(traced(batch, numbers)[0])


def run_parts(bench, every_part, model_dir, manual_dir, *parts):
    """Makes a `bench`, with a scratch folder, and calls the methods named, or else `every_part`."""
    with tempfile.TemporaryDirectory() as scratch:
        made = bench(Path(model_dir), Path(manual_dir), Path(scratch))
        for part in parts or every_part:
            getattr(made, part)()
