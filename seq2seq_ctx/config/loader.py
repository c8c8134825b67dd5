"""Combines defaults, YAML files and flags, in rising order of precedence."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from seq2seq_ctx.config.schema import FAQ, Config, ModelConfig
from seq2seq_ctx.config.settings import flatten, shape_changes, updated
from seq2seq_ctx.errors import ConfigError

ADJUSTABLE = "adjustable_params"  # model_params that training may fit to a user's dialogues

# An installed package holds the examples. In a checkout they lie beside it.
_PACKAGE = Path(__file__).parent.parent
_EXAMPLES = _PACKAGE / "example_configs"
if not _EXAMPLES.is_dir():
    _EXAMPLES = _PACKAGE.parent / _EXAMPLES.name

# Keys that have no effect beside certain others. Setting one drops those from the layers before.
_MASKED_BY = {
    "batch_tokens": ("batch_size",),
    "train_epochs": ("train_steps", "train_minutes"),
    "save_checkpoints_secs": ("save_checkpoints_steps",),
    "dialogue_corpus": ("dialogues",),
    "act_corpus": ("labels",),
}


def read_layers(
    config_paths: str, flags: Mapping[str, Any], known: set[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Merges the comma-separated files, from left to right, and then the flags.

    Returns the values under dotted keys, and as they were typed. `known` has the top-level keys.
    """
    values: dict[str, Any] = {}
    typed: dict[str, Any] = {}
    flags = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in flags.items()}
    paths = filter(None, (piece.strip() for piece in config_paths.split(",")))
    for layer in [*(read_file(path, known) for path in paths), flags]:
        for key, others in _MASKED_BY.items():
            if layer.get(key) not in (None, "own"):
                values = {name: value for name, value in values.items() if name not in others}
        values |= flatten(layer)
        typed = _merged(typed, layer)
    for path, corpus in (("dialogues", "dialogue_corpus"), ("labels", "act_corpus")):
        if values.get(path) is not None:
            values[corpus] = "own"
    if values.get("dialogues") is not None and values.get("model") != FAQ:
        values.setdefault("model_params.exact_text", True)
    return values, typed


def with_adjustable(values: Mapping[str, Any]) -> tuple[dict[str, Any], frozenset[str]]:
    """Lays model_params over adjustable_params. Also returns the keys that model_params chose."""

    def under(name: str) -> dict[str, Any]:
        return {k.partition(".")[2]: v for k, v in values.items() if k.startswith(f"{name}.")}

    rest = {key: value for key, value in values.items() if not key.startswith(f"{ADJUSTABLE}.")}
    return flatten(under(ADJUSTABLE), "model_params.") | rest, frozenset(under("model_params"))


def for_inference(saved: Config, given: Mapping[str, Any]) -> tuple[ModelConfig, dict[str, Any]]:
    """Applies dotted model_params to a trained model. Those of decoding are returned apart."""
    if not saved.params.verbatim:
        return saved.params, dict(given)
    values = {key: value for key, value in given.items() if value is not None}
    decoding = {key: values.pop(key) for key in list(values) if key.startswith("inference.")}
    params = updated(saved.params, values, loose=True)
    if changes := shape_changes(saved.params, params):
        raise ConfigError(f"A trained model cannot change so: {changes}.")
    return params, decoding


def read_file(path: str, known: set[str]) -> Mapping[str, Any]:
    """Leaves out each top-level key that is not `known` and is there to hold a YAML anchor."""
    file = Path(path).expanduser()
    if file.parent == Path(_EXAMPLES.name) and not file.parent.exists():  # outside a checkout
        file = _EXAMPLES / file.name
    try:
        text = file.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read the config file {path}: {error.strerror}.") from error
    if not (values := parse_mapping(text, path)):
        return {}
    tokens: Iterable[Any] = yaml.scan(text)
    anchors = [token.start_mark.index for token in tokens if token.id == yaml.AnchorToken.id]
    root: Any = yaml.compose(text, yaml.SafeLoader)
    holders = {
        key.value
        for key, value in root.value
        if any(key.start_mark.index < anchor < value.end_mark.index for anchor in anchors)
    }
    spare = {key for key in holders if key.partition(".")[0] not in known}
    return {key: value for key, value in values.items() if key not in spare}


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """`origin` names the text in an error."""
    try:
        values = yaml.safe_load(text)
        flatten({"": values})  # an anchor can make a mapping hold itself
        return values
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{origin}{line}: invalid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise ConfigError(f"{origin} is not YAML text in UTF-8.") from error
    except RecursionError:
        raise ConfigError(f"{origin} is nested too deeply.") from None


def parse_mapping(text: str | bytes, origin: str) -> Mapping[str, Any]:
    values = parse_yaml(text, origin)
    if not isinstance(values, Mapping | None):
        raise ConfigError(f"{origin} must hold `key: value` pairs, but holds {values!r:.60}.")
    return values or {}


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return new
    return {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}
