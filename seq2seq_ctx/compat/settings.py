"""The settings that only tf-seq2seq's two models have."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from seq2seq_ctx.compat.components import Pipeline
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.config.settings import section


@dataclass(frozen=True)
class TranslationConfig(Config):
    train_pipeline: Pipeline = section(Pipeline(), "input_pipeline_train.")
    dev_pipeline: Pipeline = section(Pipeline(), "input_pipeline_dev.")
    hooks: tuple[Any, ...] = ()
    metrics: tuple[Any, ...] = ()
    typed: Mapping[str, Any] = field(default_factory=dict, compare=False)  # files and flags, merged
