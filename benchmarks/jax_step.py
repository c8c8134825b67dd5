"""Times the JAX step from saved batches, on a machine that needs only JAX, Keras and PyYAML.

Usage: jax_step.py save MODEL_DIR FOLDER [MANUAL_DIR [BATCH_TOKENS]], where there is TensorFlow;
then jax_step.py time FOLDER [PRECISION]. Saving also prints how fast the input comes, in its first
epoch and in its second, when the context vectors are already known. A pretrained decoder is too
large to carry, so it is timed with random weights.
"""

import dataclasses
import json
import os
import pickle
import sys
import time
from pathlib import Path

import numpy as np

from seq2seq_ctx import runtime

BATCHES, ROUNDS = 20, 3


def save(model_dir, folder, manual_dir=None, batch_tokens=900):
    runtime.import_tensorflow()
    import keras

    from seq2seq_ctx.assembly.parts import NO_PARTS
    from seq2seq_ctx.data import corpus
    from seq2seq_ctx.data.batching import Position
    from seq2seq_ctx.data.layout import Layout
    from seq2seq_ctx.inference.trained import Trained
    from seq2seq_ctx.storage.folder import ModelFolder
    from seq2seq_ctx.training.plans import Material, reply_plan
    from seq2seq_ctx.training.tensorflow_devices import TensorFlowDevices

    trained, folder = Trained(ModelFolder(model_dir)), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if trained.params.pretrained:
        model = keras.saving.serialize_keras_object(trained.generator.model)
        (folder / "model.json").write_text(json.dumps(model))
    else:
        trained.generator.model.save(folder / "model.keras")
    config = dataclasses.replace(
        trained.config, manual_dir=manual_dir, batch_tokens=int(batch_tokens)
    )
    devices, splits = TensorFlowDevices(config), corpus.load_dialogues(config)
    trained.use_kernels(devices.frozen_kernels)
    material = Material(trained.contexts, splits, config)
    batcher = reply_plan(trained.generator, material, config, devices, NO_PARTS).batcher
    stream = batcher.endless(0, Position(), Layout(fixed_shapes=True)).as_numpy_iterator()
    kept = []
    for epoch in (1, 2):
        tokens, start = 0, time.perf_counter()
        for batch in stream:
            tokens += batch.units
            if len(kept) < BATCHES:
                kept.append(batch.examples)
            if batch.epochs >= epoch:
                break
        print(f"input, epoch {epoch}: {tokens / (time.perf_counter() - start):,.0f} reply tokens/s")
    (folder / "batches.pickle").write_bytes(pickle.dumps(kept))


def time_step(folder, precision="float32"):
    os.environ["KERAS_BACKEND"] = "jax"
    import jax
    import keras

    import seq2seq_ctx.models  # noqa: F401  Registers the classes.
    from seq2seq_ctx.layers.arithmetic import Kernels
    from seq2seq_ctx.training.jax_step import JaxStep, mesh_of
    from seq2seq_ctx.training.objectives import negative_log_likelihood
    from seq2seq_ctx.training.optimizer import Optimizer
    from seq2seq_ctx.training.step import StepNumbers, Update

    if (described := Path(folder, "model.json")).exists():
        model = keras.saving.deserialize_keras_object(json.loads(described.read_text()))
        random = np.random.default_rng(0)
        for matrix in (each for each in model.published_weights if each.ndim == 2):
            matrix.assign(0.02 * random.standard_normal(matrix.shape, np.float32))
    else:
        model = keras.saving.load_model(Path(folder, "model.keras"))
    model.use_kernels(Kernels(precision))
    optimizer = Optimizer(model.config.optimizer, dict(enumerate(model.weights)))
    device = jax.local_devices()[0]
    step = JaxStep(Update(model, negative_log_likelihood, optimizer), mesh_of([device]))
    batches = pickle.loads(Path(folder, "batches.pickle").read_bytes())
    counts = [
        int((x.learned if model.config.pretrained else x.replies.lengths).sum()) for x in batches
    ]
    losses, seconds = [], []
    for done in range(0, ROUNDS * len(batches), len(batches)):
        start, total = time.perf_counter(), 0.0
        for number, (batch, count) in enumerate(zip(batches, counts, strict=True), start=done):
            numbers = StepNumbers(np.int32(number), *np.float32([count, 3e-4, 1, 1]))
            total += step(jax.tree.map(lambda x: x[None], batch), numbers)[0]
        losses.append(total / sum(counts))
        seconds.append(time.perf_counter() - start)
    figures = {"device": device.device_kind, "first_loss": losses[0], "last_loss": losses[-1]}
    figures["compiling_seconds"] = round(seconds[0] - seconds[-1], 1)
    print(json.dumps(figures | {"tokens_per_second": round(sum(counts) / seconds[-1])}))


if __name__ == "__main__":
    {"save": save, "time": time_step}[sys.argv[1]](*sys.argv[2:])
