"""Trains the ranker."""

import keras

from seq2seq_ctx.assembly.parts import Parts
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.storage import models
from seq2seq_ctx.storage.folder import RANKER, ModelFolder
from seq2seq_ctx.training import guards
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.plans import Material, rank_plan
from seq2seq_ctx.training.progress import Budget
from seq2seq_ctx.training.trainer import Trainer


def train(
    folder: ModelFolder, config: Config, material: Material, devices: Devices, parts: Parts
) -> None:
    if guards.is_archived(folder, RANKER):
        return
    keras.utils.set_random_seed(config.tf_random_seed)
    with devices.scope():
        ranking = models.untrained_ranking(material.contexts)
    if config.init_from and not folder.has_begun(RANKER):
        models.restore(ModelFolder(config.init_from), ranking)
    guards.record_data(folder, RANKER, material.splits["train"].digest)
    ranking.model.use_kernels(devices.kernels)
    plan = rank_plan(ranking, material, config, devices, parts)
    budget = Budget(config.params.ranker.train_epochs)
    progress = Trainer(plan, folder, config, devices).run(budget)
    folder.update_summary({
        "rank_dev_accuracy": progress.best()["dev_accuracy"],
        "rank_train_seconds": progress.seconds,
        "rank_curve": progress.curve,
    })  # fmt: skip
