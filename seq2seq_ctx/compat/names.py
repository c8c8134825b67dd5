"""Where tf-seq2seq's models differ from ours: their defaults, and their spelling of some keys."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from seq2seq_ctx.compat.components import components
from seq2seq_ctx.compat.settings import TranslationConfig
from seq2seq_ctx.config.decoding import LIKELIHOOD_ALONE
from seq2seq_ctx.config.loader import ADJUSTABLE, with_adjustable
from seq2seq_ctx.config.schema import TRANSLATION_MODELS, Config
from seq2seq_ctx.config.settings import as_dict, flatten, updated
from seq2seq_ctx.errors import ConfigError

NO_LIMIT = 1 << 30
TOP_LEVEL_KEYS = {key.partition(".")[0] for key in as_dict(TranslationConfig())} | {
    "hooks",
    "metrics",
    ADJUSTABLE,
}

_CELL = {
    "rnn_cell.cell_params.num_units": 128,
    "rnn_cell.dropout_input_keep_prob": 1.0,
    "rnn_cell.dropout_output_keep_prob": 1.0,
    "init_scale": 0.04,
}
_SHARED = {
    "batch_size": 16,
    "eval_every_n_steps": 1000,
    "early_stopping_patience": 0,
    "save_checkpoints_secs": 600,
    "model_params": {
        "source": {"reverse": True, "blank_share": 0},
        "embedding": {"dim": 100, "init_scale": 0.04, "share": False},
        "context.enabled": False,
        "encoder.params": _CELL,
        "decoder.params": _CELL,
        "dropout_ramp_epochs": 0,
        "attention.params": {"num_units": 128, "scale": False, "fuse": False},
        "bridge.params.bridge_input": "final_state",
        "softmax.type": "full",
        "optimizer": {
            "name": "Adam",
            "learning_rate": 1e-4,
            "weight_decay": 0,
            "clip_gradients": 5.0,
            "clip_embed_gradients": 0.1,
            "warmup_steps": 0,
            "decay_share": 0,
        },
        "inference": LIKELIHOOD_ALONE
        | {"min_length": 0, "max_length": 100, "block_profanity": False, "allow_unknown": True},
    },
}
_MODELS = {
    "BasicSeq2Seq": {"encoder.class": "UnidirectionalRNNEncoder", "decoder.class": "BasicDecoder"},
    "AttentionSeq2Seq": {"bridge.class": "ZeroBridge", "attention.class": "AttentionLayerBahdanau"},
}

_ALWAYS_IN_STEP = "replicas are always in step"
OBSOLETE = {
    "gpu_memory_fraction": "set TF_FORCE_GPU_ALLOW_GROWTH=true to share a GPU",
    "gpu_allow_growth": "set TF_FORCE_GPU_ALLOW_GROWTH=true",
    "log_device_placement": "the devices in use are always logged",
    "keep_checkpoint_every_n_hours": "keep_checkpoint_max 0 keeps every checkpoint",
    "model_params.optimizer.sync_replicas": _ALWAYS_IN_STEP,
    "model_params.optimizer.sync_replicas_to_aggregate": _ALWAYS_IN_STEP,
    "model_params.optimizer.params.use_locking": _ALWAYS_IN_STEP,
    "model_params.inference.beam_search.choose_successors_fn": "the best are always chosen",
}

# Starts of keys that mean something to one family of models alone.
_DIALOGUE_KEYS = (
    "context. copy. steering. classifier. vocab_size subwords exact_text source.join_window "
)
_DIALOGUE_KEYS += "dialogue act_corpus labels dev_dialogues test_dialogues columns speak_as "
_DIALOGUE_KEYS += "keep_private init_from extra_contexts context_model"
_PARALLEL_KEYS = "vocab_source vocab_target source.delimiter target.delimiter input_pipeline_ "
_PARALLEL_KEYS += "hooks metrics buckets keep_checkpoint_max"

_log = logging.getLogger(__name__)


def to_config(values: Mapping[str, Any], typed: Mapping[str, Any]) -> Config:
    """From what `read_layers` returns. tf-seq2seq's spellings hold for every model."""
    classes = [value for key, value in values.items() if key == "model" or key.endswith(".class")]
    if "Image" in str(classes):
        raise ConfigError("Image captioning is not supported; this toolkit reads text only.")
    model = str(values.get("model")).rpartition(".")[2]
    given, chosen = with_adjustable(respelled(values))
    if model not in TRANSLATION_MODELS:
        _refuse(given, _PARALLEL_KEYS, f"is only for {' and '.join(_MODELS)}. Set `model`")
        return updated(Config(chosen=chosen), given)
    hooks, metrics = (components(role, given.pop(role, ())) for role in ("hooks", "metrics"))
    config = updated(TranslationConfig(), _with_defaults(model, given), loose=True)
    return dataclasses.replace(config, hooks=hooks, metrics=metrics, typed=typed)


def for_trained(model_params: Mapping[str, Any] | None) -> dict[str, Any]:
    """The model_params that are given to a trained model, as our dotted keys."""
    values = respelled(flatten(model_params or {}, "model_params."))
    return {key.removeprefix("model_params."): value for key, value in values.items()}


def _with_defaults(model: str, given: Mapping[str, Any]) -> dict[str, Any]:
    _refuse(given, _DIALOGUE_KEYS, "is only for DialogueSeq2Seq")
    if model == "BasicSeq2Seq":
        _refuse(given, "attention.", "is only for AttentionSeq2Seq")
    defaults = flatten(_SHARED) | flatten(_MODELS[model], "model_params.")
    if given.get("batch_tokens"):
        del defaults["batch_size"]
    if given.get("model_params.optimizer.name") == "RMSProp":
        defaults["model_params.optimizer.params.epsilon"] = 1e-10
    for side in ("source", "target"):
        if (delimiter := given.get(f"input_pipeline_train.params.{side}_delimiter")) is None:
            delimiter = " "
        defaults[f"model_params.{side}.delimiter"] = delimiter
        defaults[f"input_pipeline_dev.params.{side}_delimiter"] = delimiter
    return defaults | {key: value for key, value in given.items() if value is not None}


def respelled(values: Mapping[str, Any]) -> dict[str, Any]:
    """Gives tf-seq2seq's keys and values our names, and says which no longer mean anything."""
    result = {}
    for key, value in values.items():
        if key in OBSOLETE:
            _log.warning("%s has no effect: %s.", key.removeprefix("model_params."), OBSOLETE[key])
        elif key == "model_params.decoder.params.max_decode_length":
            result["model_params.inference.max_length"] = value
        elif key.endswith(("source.max_seq_len", "target.max_seq_len")) and value is None:
            result[key] = NO_LIMIT
        elif key.endswith("cell_class") and str(value).rpartition(".")[2] == "BasicLSTMCell":
            result[key] = "LSTMCell"
        elif key == "buckets" and isinstance(value, str | int):
            result[key] = str(value).replace(",", " ").split()
        else:
            result[key] = value
    return result


def _refuse(values: Mapping[str, Any], starts: str, reason: str) -> None:
    for key in values:
        if (short := key.removeprefix("model_params.")).startswith(tuple(starts.split())):
            raise ConfigError(f"{short} {reason}.")
