"""tf-seq2seq's components, each written as a `class` and its `params`.

A class is found by the last part of its name in the tables here. Nothing is ever imported.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from seq2seq_ctx.config.settings import flatten, setting, suggestion, updated
from seq2seq_ctx.errors import ConfigError


@dataclass(frozen=True)
class Pipeline:
    kind: str | None = setting(
        None,
        "Where sources and targets come from.",
        "class",
        choices=("ParallelTextInputPipeline", "TFRecordInputPipeline"),
    )
    source_files: tuple[str, ...] = setting((), "Text, a source a line.", "params.source_files")
    target_files: tuple[str, ...] = setting((), "Text, a target a line.", "params.target_files")
    files: tuple[str, ...] = setting((), "TFRecord files of Examples.", "params.files")
    source_field: str = setting("source", "Their source's feature.", "params.source_field")
    target_field: str = setting("target", "Their target's feature.", "params.target_field")
    source_delimiter: str = setting(
        " ", "What separates tokens; empty for characters.", "params.source_delimiter"
    )
    target_delimiter: str = setting(" ", "The same, in targets.", "params.target_delimiter")
    shuffle: bool = setting(True, "Train in a random order.", "params.shuffle")
    num_epochs: float | None = setting(None, "Passes to train.", "params.num_epochs", above=0)


@dataclass(frozen=True)
class Postprocessed:
    postproc_fn: str = setting(
        "",
        "Applied to the joined tokens.",
        choices=("", "strip_bpe", "decode_sentencepiece", "slice_text"),
    )


@dataclass(frozen=True)
class LogPerplexityMetricSpec:
    """Always reported."""


@dataclass(frozen=True)
class BleuMetricSpec(Postprocessed):
    separator: str = setting(" ", "Joins the tokens.")
    sos_token: str = setting("SEQUENCE_START", "Text is cut to what follows this.")
    eos_token: str = setting("SEQUENCE_END", "Text is cut to what precedes this.")


@dataclass(frozen=True)
class RougeMetricSpec(BleuMetricSpec):
    rouge_type: str = setting(
        "",
        "Which score.",
        choices=tuple(f"rouge_{size}/{part}_score" for size in "12l" for part in "fpr"),
        required=True,
    )


@dataclass(frozen=True)
class PrintModelAnalysisHook:
    """Writes model_analysis.txt."""


@dataclass(frozen=True)
class MetadataCaptureHook:
    step: int = setting(10, "The step to profile.", least=0)


@dataclass(frozen=True)
class TrainSampleHook:
    every_n_steps: int | None = setting(1000, "Steps between samples.", least=1)
    every_n_secs: float | None = setting(None, "Seconds between them, instead.", above=0)
    source_delimiter: str = setting(" ", "Joins a source's tokens.")
    target_delimiter: str = setting(" ", "Joins a target's.")


@dataclass(frozen=True)
class VariableRestoreHook:
    checkpoint_path: str = setting("", "A model.ckpt-<step> to start from.", required=True)
    prefix: str = setting("", "Only weights whose names start so are read.")


@dataclass(frozen=True)
class SyncReplicasOptimizerHook:
    """Has no effect: replicas are always in step."""


@dataclass(frozen=True)
class DelayStartHook:
    delay_k: int = setting(500, "Has no effect: workers start together.")


@dataclass(frozen=True)
class DecodeText(Postprocessed):
    delimiter: str = setting(" ", "Joins the tokens.")
    unk_replace: bool = setting(False, "Write the most attended source word for each UNK.")
    unk_mapping: str | None = setting(None, "A tab-separated file that translates such words.")


@dataclass(frozen=True)
class DumpAttention:
    output_dir: str = setting("", "Gets attention_scores.npz and the plots.", required=True)
    dump_plots: bool = setting(True, "Draw a plot for each input.")


@dataclass(frozen=True)
class DumpBeams:
    file: str = setting("", "Gets what search chose at each step.", required=True)


_CLASSES: Mapping[str, tuple[type, ...]] = {
    "metrics": (LogPerplexityMetricSpec, BleuMetricSpec, RougeMetricSpec),
    "hooks": (
        PrintModelAnalysisHook,
        MetadataCaptureHook,
        TrainSampleHook,
        VariableRestoreHook,
        SyncReplicasOptimizerHook,
        DelayStartHook,
    ),
    "tasks": (DecodeText, DumpAttention, DumpBeams),
}


def components(role: str, values: Any) -> tuple[Any, ...]:
    """Checks a list of "metrics", "hooks" or "tasks", and returns their settings."""
    classes = {each.__name__: each for each in _CLASSES[role]}
    if not isinstance(values or [], list | tuple):
        raise ConfigError(f"{role} is {values!r:.60}, but must be a list of `class` and `params`.")
    found = []
    for value in values or []:
        if not isinstance(value, Mapping) or set(value) - {"params"} != {"class"}:
            raise ConfigError(f"{role} has {value!r:.60}, but needs a `class` and maybe `params`.")
        name, params = str(value["class"]).rpartition(".")[2], value.get("params") or {}
        if name not in classes:
            raise ConfigError(f"{role} has no class {value['class']}. {suggestion(name, classes)}")
        if not isinstance(params, Mapping):
            raise ConfigError(f"The params of {name} must be `key: value` pairs.")
        prefix = f"{name}.params."
        found.append(updated(classes[name](), flatten(params, prefix), prefix, loose=True))
    return tuple(found)
