"""The library's calls, which the commands make too. TensorFlow is imported only when needed."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from seq2seq_ctx import backends, runtime
from seq2seq_ctx.compat import names
from seq2seq_ctx.compat.settings import TranslationConfig
from seq2seq_ctx.config.loader import read_layers
from seq2seq_ctx.config.schema import FAQ, Config

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from seq2seq_ctx.assembly.parts import Parts
    from seq2seq_ctx.inference.bot import Bot
    from seq2seq_ctx.layers import ContextEncoder, Decoder, Encoder

Location = str | os.PathLike[str]


def load_config(config_paths: str = "", **flags: Any) -> Config:
    """Reads the comma-separated files from left to right, then applies `flags` over them."""
    return names.to_config(*read_layers(config_paths, flags, names.TOP_LEVEL_KEYS))


def load(
    path: Location,
    decoding: str = "default",
    model_params: Mapping[str, Any] | None = None,
    custom_objects: Mapping[str, type] | None = None,
) -> "Bot":
    """Opens a model folder or an export.

    `decoding` is what `reply` uses when given none, and `model_params` may set `inference.*` keys.
    `custom_objects` has, by name, the classes of any parts of your own that a folder holds.
    """
    runtime.import_tensorflow_to_reply()
    from seq2seq_ctx.inference import loading

    return loading.load(path, decoding, names.for_trained(model_params), custom_objects or {})


def train(
    config_paths: str = "",
    *,
    encoder: "Encoder | None" = None,
    decoder: "Decoder | None" = None,
    context_encoders: Sequence["ContextEncoder"] = (),
    objective: Callable[..., Any] | None = None,
    **flags: Any,
) -> dict[str, Any]:
    """Does what the train command does with these flags. Returns the model's summary.json.

    The four named arguments replace parts of the reply model; see docs/extending.md.
    """
    runtime.log_to_stderr()
    config, parts = load_config(config_paths, **flags), None
    if encoder is not None or decoder is not None or context_encoders or objective:
        runtime.import_tensorflow()
        from seq2seq_ctx.assembly.parts import Parts

        parts = Parts.of(encoder, decoder, context_encoders, objective)
    return run_training(config, parts, reply_later=True)


def run_training(
    config: Config, parts: "Parts | None" = None, reply_later: bool = False
) -> dict[str, Any]:
    """If this process may `reply_later`, it leaves JAX to a child and keeps TensorFlow."""
    asked = config.wants_tpu or backends.JAX in (os.environ.get("KERAS_BACKEND"), backends.loaded())
    # An FAQ takes no training steps, and its tokeniser and encoder share one TensorFlow graph.
    backend = backends.JAX if asked and config.model != FAQ else backends.TENSORFLOW
    runtime.keep_freed_memory(however_large=config.params.softmax == "full")
    if not reply_later and _is_small(config):
        runtime.without_onednn()
    if backend == backends.TENSORFLOW or not reply_later or backends.loaded():
        runtime.import_tensorflow(backend)
    call = backends.call_in_child if runtime.threads_were_limited() else backends.call_on
    return call(backend, _train, config, parts)


def _is_small(config: Config) -> bool:
    """Whether it has no large matrix products, and none in a narrow type."""
    params = config.params
    large = params.pretrained or params.sentence_encoder or params.softmax == "full"
    return not large and config.precision in ("auto", "float32")


def _train(config: Config, parts: "Parts | None") -> dict[str, Any]:
    from seq2seq_ctx.assembly.parts import NO_PARTS
    from seq2seq_ctx.training import job

    if config.model == FAQ:
        from seq2seq_ctx.training import answers

        return answers.train(config, parts or NO_PARTS)
    if isinstance(config, TranslationConfig):
        from seq2seq_ctx.compat import training

        return training.train(config, parts or NO_PARTS)
    return job.train(config, parts or NO_PARTS)


def export(
    model_dir: Location,
    export_dir: Location,
    decoding: str = "default",
    model_params: Mapping[str, Any] | None = None,
    custom_objects: Mapping[str, type] | None = None,
) -> os.PathLike[str]:
    """Does what the export command does. Returns the new version's folder."""
    runtime.import_tensorflow()
    from seq2seq_ctx.assembly.parts import Parts
    from seq2seq_ctx.inference.export import export
    from seq2seq_ctx.storage.folder import ModelFolder

    # A class that is only registered here would be unknown to a child process.
    classes = Parts.from_record(ModelFolder(model_dir).read_parts(), custom_objects or {}).classes()
    arguments = model_dir, export_dir, decoding, names.for_trained(model_params), classes
    return backends.call_on(backends.TENSORFLOW, export, *arguments)


def curves(*model_dirs: Location) -> "Figure":
    """A plot of the models' training and dev losses."""
    runtime.import_tensorflow()
    from seq2seq_ctx.evaluation.curves import plot_curves
    from seq2seq_ctx.storage.folder import ModelFolder

    folders = map(ModelFolder, model_dirs)
    return plot_curves({folder.path.name: folder.read_summary() for folder in folders})
