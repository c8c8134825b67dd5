"""Times each fast path in seq2seq_ctx/kernels beside the plain form that it stands in for.

Usage: kernels.py training|replying MODEL_DIR MANUAL_DIR. The variants each have their own weights,
and take turns on the same batches in a random order. Each line says how much faster the work is
with that one path than without it.
"""

import dataclasses
import functools
import statistics
import sys

from timing import BEAM3, in_turns, openings, stepper

from seq2seq_ctx import runtime


def compare(work, variants, inputs):
    seconds = in_turns(work, variants, inputs)
    ours = seconds.pop("all")
    for name, without in seconds.items():
        gain = statistics.median(a / b for a, b in zip(without, ours, strict=True)) - 1
        print(f"{work}: {name} gains {gain:.0%}", flush=True)


def without(kernels, *names):
    plain = type(kernels)()
    lacking = {name: dataclasses.replace(kernels, **{name: getattr(plain, name)}) for name in names}
    return {"all": kernels} | lacking


def training(load, manual_dir):
    from seq2seq_ctx.assembly.parts import NO_PARTS
    from seq2seq_ctx.data import corpus
    from seq2seq_ctx.data.batching import Position
    from seq2seq_ctx.training import plans
    from seq2seq_ctx.training.tensorflow_devices import TensorFlowDevices

    trained = load()
    config = dataclasses.replace(trained.config, manual_dir=manual_dir)
    devices = TensorFlowDevices(config)
    trained.use_kernels(devices.frozen_kernels)

    def time_updates(plan, new_learner, *names):
        source = functools.partial(plan.batcher.endless, 0, Position())

        def variant(kernels, adam=devices.adam_kernels):
            return stepper(new_learner(), plan.objective, devices, specs, kernels, adam)

        specs = source().element_spec.examples
        variants = {name: variant(each) for name, each in without(devices.kernels, *names).items()}
        variants["adam"] = variant(devices.kernels, adam=None)
        compare(
            f"training the {plan.learner.model.name}",
            variants,
            [x.examples for x in source().take(60)],
        )

    labelled, dialogues = corpus.load_labelled(config), corpus.load_dialogues(config)
    plan = plans.act_plan(trained.contexts.tagger, labelled, devices, 1)
    time_updates(plan, lambda: load().contexts.tagger, "pool")
    plan = plans.reply_plan(
        trained.generator,
        plans.Material(trained.contexts, dialogues, config),
        config,
        devices,
        NO_PARTS,
    )
    time_updates(plan, lambda: load().generator, "select", "lstm")


def replying(load, manual_dir):
    import tensorflow as tf

    from seq2seq_ctx import kernels
    from seq2seq_ctx.inference.responder import Responder

    variants, dialogues = {}, ["\n".join(turns) for turns in openings(manual_dir, 1024)]
    for name, each in without(kernels.for_replying(tiled=True), "tiles").items():
        (trained := load()).use_kernels(each)
        reply = Responder(trained.generator).replier(trained.decoding("greedy"))
        variants[name] = tf.function(reply, [tf.TensorSpec([None], tf.string)], autograph=False)
    for size, count in ((1, 400), (32, 32)):
        batches = [tf.constant(dialogues[n * size : (n + 1) * size]) for n in range(count)]
        compare(f"beam 3, batch {size}", variants, batches)


def main(work, model_dir, manual_dir):
    runtime.keep_freed_memory()
    if work == "replying":
        runtime.one_thread_an_op()
    runtime.import_tensorflow()
    from seq2seq_ctx.inference.trained import Trained
    from seq2seq_ctx.storage.folder import ModelFolder

    load = functools.partial(Trained, ModelFolder(model_dir), BEAM3)
    {"training": training, "replying": replying}[work](load, manual_dir)


if __name__ == "__main__":
    main(*sys.argv[1:])
