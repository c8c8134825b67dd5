"""Short runs that must end alike on any devices, and the real update of any config."""

import functools
import json

import numpy as np
import pytest
import tensorflow as tf
from conftest import PLUS, tiny_config
from untrained import generator_for

from seq2seq_ctx.assembly.describing import Describer
from seq2seq_ctx.data import corpus
from seq2seq_ctx.data.batching import Position
from seq2seq_ctx.data.runs import generator_batcher
from seq2seq_ctx.storage.weights import weights_of
from seq2seq_ctx.training import plans
from seq2seq_ctx.training.objectives import negative_log_likelihood
from seq2seq_ctx.training.optimizer import Optimizer
from seq2seq_ctx.training.step import Update

# No dropout, since it differs by replica; a clip that always acts; and an epsilon under which an
# update follows its gradient's size.
EXACT = PLUS | {"classifier.dropout_keep_prob": 1, "classifier.train_epochs": 0.2}
EXACT |= {"dropout_ramp_epochs": 1e12}
for part in ("", "classifier."):
    EXACT[f"{part}optimizer"] = {"clip_gradients": 0.05, "params.epsilon": 1e-3, "warmup_steps": 0}


def assert_same_run(folder, reference):
    checkpoints = list(reference.glob("checkpoints/*.npz"))
    assert checkpoints
    for path in checkpoints:
        with np.load(folder / "checkpoints" / path.name) as ours, np.load(path) as expected:
            for name in set(expected) - {"notes"}:
                np.testing.assert_allclose(ours[name], expected[name], 1e-4, 2e-6, err_msg=name)
            last, wanted = (json.loads(x["notes"].item())["curve"][-1] for x in (ours, expected))
        for figure in ("step", "train_loss", "dev_loss"):
            assert last[figure] == pytest.approx(wanted[figure], rel=1e-5)


def update_of(config, devices):
    """What `devices.training` takes, for the last model that `config` trains."""
    learner = generator = generator_for(config.params, words=9000)  # which reach both tails
    if config.model == "ActClassifier":
        learner = generator.contexts.tagger
        plan = plans.act_plan(learner, corpus.load_labelled(tiny_config()), devices, 1)
        batcher, objective = plan.batcher, plan.objective
    else:
        split, width = (
            corpus.load_dialogues(tiny_config())["dev"],
            Describer(generator.contexts).width,
        )

        def describe(_, turns):
            return tf.zeros([tf.size(turns.values), width])

        batcher = generator_batcher(split, generator.featurizer, describe, config)
        objective = negative_log_likelihood
    model = learner.model
    model.use_kernels(devices.kernels)
    optimizer = Optimizer(model.config.optimizer, weights_of(learner), devices.adam_kernels)
    source = functools.cache(functools.partial(batcher.endless, 0, Position()))
    return Update(model, objective, optimizer), source
