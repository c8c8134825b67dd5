"""Times a chat.yml model beside transformers and llama.cpp, taking turns on the same input.

beside_transformers.py reply MODEL_DIR MANUAL_DIR ENVIRONMENT    which has torch and transformers
beside_transformers.py train MODEL_DIR MANUAL_DIR ENVIRONMENT
"""

import sys

import numpy as np
from timing import daily_conversations, in_turns, openings, peer

import seq2seq_ctx

RIVAL = "HuggingFaceTB/SmolLM2-360M-Instruct"  # the smallest whose rating comes near ours
REPLIES, BATCHES = 30, 10


def reply(model_dir, manual_dir, environment):
    exact = {"inference.precision": "float32"}
    bots = {"ours": seq2seq_ctx.load(model_dir)}
    bots["ours in float32"] = seq2seq_ctx.load(model_dir, model_params=exact)
    with peer(environment, "chatting.py", RIVAL) as ask:
        variants = {name: bot.reply for name, bot in bots.items()} | {"transformers": ask}
        in_turns("a reply", variants, openings(manual_dir, REPLIES))


def train(model_dir, manual_dir, environment):
    seq2seq_ctx.runtime.keep_freed_memory()
    seq2seq_ctx.runtime.import_tensorflow()
    from seq2seq_ctx.inference.fitting import reply_batches
    from seq2seq_ctx.inference.trained import Trained
    from seq2seq_ctx.storage.folder import ModelFolder
    from seq2seq_ctx.training.tensorflow_devices import TensorFlowDevices

    trained = Trained(ModelFolder(model_dir))
    generator, devices = trained.generator, TensorFlowDevices(trained.config)
    dataset = reply_batches(trained, daily_conversations(manual_dir)[:300]).map(lambda x: x)
    batches = list(dataset.take(BATCHES))
    ours = stepper(generator, devices, dataset)
    name, precision = trained.params.pretrained, devices.kernels.dtype
    with peer(environment, "finetuning.py", name, precision) as ask:

        def theirs(batch):
            ids = generator.vocabulary.published_ids[batch.words.ids.numpy()]
            return ask([ids.tolist(), batch.words.lengths.numpy().tolist()])

        taken = in_turns("an update", {"ours": ours, "transformers": theirs}, batches)
    tokens = sum(batch.words.lengths.numpy().sum() for batch in batches)
    for name, times in taken.items():
        print(f"{name}: {tokens / sum(times):.0f} tokens/s in {precision}")


def stepper(generator, devices, dataset):
    """The trainer's own update, as a function of a batch."""
    from seq2seq_ctx.storage.weights import weights_of
    from seq2seq_ctx.training.objectives import negative_log_likelihood
    from seq2seq_ctx.training.optimizer import Optimizer
    from seq2seq_ctx.training.step import StepNumbers, Update
    from seq2seq_ctx.training.tensorflow_devices import NUMBERS
    from seq2seq_ctx.training.tensorflow_step import TensorFlowStep

    generator.model.use_kernels(devices.kernels)
    optimizer = Optimizer(generator.config.optimizer, weights_of(generator), devices.adam_kernels)
    step = TensorFlowStep(Update(generator.model, negative_log_likelihood, optimizer), lambda x: x)
    traced = devices.function(step, [dataset.element_spec, NUMBERS])
    numbers = StepNumbers(np.int32(0), *np.float32([600, 1e-4, 1, 1]))
    return lambda batch: float(traced(batch, numbers)[0])


if __name__ == "__main__":
    {"reply": reply, "train": train}[sys.argv[1]](*sys.argv[2:])
