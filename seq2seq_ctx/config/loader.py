"""Combines defaults, YAML files and flags, in rising order of precedence."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.config.settings import flatten, updated
from seq2seq_ctx.errors import ConfigError


def load_config(config_paths: str = "", **flags: Any) -> Config:
    """Reads the comma-separated files from left to right, then applies `flags` over them."""
    values: dict[str, Any] = {}
    for path in filter(None, (piece.strip() for piece in config_paths.split(","))):
        try:
            text = Path(path).read_bytes()
        except OSError as error:
            raise ConfigError(f"Cannot read the config file {path}: {error.strerror}.") from error
        values |= flatten(parse_mapping(text, path))
    values |= flatten(flags)
    for path, corpus in (("dialogues", "dialogue_corpus"), ("labels", "act_corpus")):
        if values.get(path) is not None:
            values[corpus] = "own"
    return updated(Config(), values)


def parse_mapping(text: str | bytes, origin: str) -> Mapping[str, Any]:
    """Parses YAML that holds keys and values. `origin` names it in an error."""
    try:
        values = yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{origin}{line}: invalid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise ConfigError(f"{origin} is not YAML text in UTF-8.") from error
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise ConfigError(f"{origin} must hold `key: value` pairs, but holds {values!r:.60}.")
    return values
