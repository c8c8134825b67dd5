"""Times each fast path in seq2seq_ctx/kernels beside the plain form that it stands in for.

Usage: kernels.py training|replying MODEL_DIR MANUAL_DIR. All the variants take turns on the same
batches, and each line says how much faster the work is with that one path than without it.
"""

import dataclasses
import functools
import statistics
import sys
import time

from reply import BEAM3, held_out_dialogues

from seq2seq_ctx import runtime


def compare(work, variants, inputs):
    seconds = {name: [] for name in variants}
    for each in inputs:
        for name, run in variants.items():
            start = time.perf_counter()
            run(each)
            seconds[name].append(time.perf_counter() - start)
    ours = seconds.pop("all")
    for name, without in seconds.items():
        gain = statistics.median(a / b for a, b in zip(without, ours, strict=True)) - 1
        print(f"{work}: {name} gains {gain:.0%}", flush=True)


def without(kernels, *names):
    plain = type(kernels)()
    lacking = {name: dataclasses.replace(kernels, **{name: getattr(plain, name)}) for name in names}
    return {"all": kernels} | lacking


def training(trained, manual_dir):
    import numpy as np

    from seq2seq_ctx.assembly.parts import NO_PARTS
    from seq2seq_ctx.data import corpus
    from seq2seq_ctx.data.batching import Position
    from seq2seq_ctx.storage.weights import weights_of
    from seq2seq_ctx.training import plans
    from seq2seq_ctx.training.optimizer import Optimizer
    from seq2seq_ctx.training.step import StepNumbers, Update
    from seq2seq_ctx.training.tensorflow_devices import TensorFlowDevices

    config = dataclasses.replace(trained.config, manual_dir=manual_dir)
    devices = TensorFlowDevices(config)
    numbers = StepNumbers(np.int32(0), *np.float32([900, 1e-4, 1, 1]))
    trained.use_kernels(devices.frozen_kernels)

    def time_updates(plan, *names):
        model, source = plan.learner.model, functools.partial(plan.batcher.endless, 0, Position())
        inputs = [batch.examples for batch in source().take(40)]

        def stepper(kernels, adam):
            model.use_kernels(kernels)
            optimizer = Optimizer(model.config.optimizer, weights_of(plan.learner), adam)
            _, step = devices.training(Update(model, plan.objective, optimizer), source)
            step(inputs[0], numbers)  # traces it, with these kernels
            return lambda examples: step(examples, numbers)

        lacking = without(devices.kernels, *names)
        variants = {name: stepper(each, devices.adam_kernels) for name, each in lacking.items()}
        compare(
            f"training the {model.name}",
            variants | {"adam": stepper(devices.kernels, None)},
            inputs,
        )

    time_updates(
        plans.act_plan(trained.contexts.tagger, corpus.load_labelled(config), devices, 1), "pool"
    )
    plan = plans.reply_plan(
        trained.generator, corpus.load_dialogues(config), config, devices, NO_PARTS
    )
    time_updates(plan, "select", "take_rows", "scan")


def replying(trained, manual_dir):
    import tensorflow as tf

    from seq2seq_ctx import kernels
    from seq2seq_ctx.inference.responder import Responder

    variants, dialogues = {}, held_out_dialogues(manual_dir)
    for name, each in without(kernels.for_replying(tiled=True), "tiles", "pool", "scan").items():
        trained.use_kernels(each)
        reply = Responder(trained.generator).replier(trained.decoding("greedy"))
        function = tf.function(reply, autograph=False)
        variants[name] = function.get_concrete_function(tf.TensorSpec([None], tf.string))
    for size, count in ((1, 200), (32, 32)):
        batches = [tf.constant(dialogues[n * size : (n + 1) * size]) for n in range(count)]
        compare(f"beam 3, batch {size}", variants, batches)


def main(work, model_dir, manual_dir):
    runtime.keep_freed_memory()
    if work == "replying":
        runtime.one_thread_an_op()
    runtime.import_tensorflow()
    from seq2seq_ctx.inference.trained import Trained
    from seq2seq_ctx.storage.folder import ModelFolder

    {"training": training, "replying": replying}[work](
        Trained(ModelFolder(model_dir), BEAM3), manual_dir
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
