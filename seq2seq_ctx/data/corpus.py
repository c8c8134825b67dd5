"""Finds, prepares and loads the corpora that a config names."""

import contextlib
import hashlib
import io
import logging
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import requests
import tensorflow as tf
import tensorflow_datasets as tfds

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.corpora.demo import read_demo
from seq2seq_ctx.corpora.dialogue import FIELDS, SPLITS
from seq2seq_ctx.corpora.messages import ReadOptions
from seq2seq_ctx.corpora.private import PUBLIC_FROM
from seq2seq_ctx.corpora.store import Store, open_store
from seq2seq_ctx.data.builders import (
    CasualChat,
    CornellMovieDialogs,
    DailyDialog,
    DialogueBuilder,
    SwitchboardActs,
    data_root,
)
from seq2seq_ctx.data.dialogues import Conversations, Dialogues
from seq2seq_ctx.errors import ConfigError, DataError

_BUILDERS = {
    "cornell": CornellMovieDialogs,
    "swda": SwitchboardActs,
    "dailydialog": DailyDialog,
    "chat": CasualChat,
}
_PROBE_SECONDS = 4

_log = logging.getLogger(__name__)


def prepare(config: Config, names: Sequence[str]) -> None:
    """Caches the named corpora. If any cannot be had, says so before work is spent on the rest."""
    builders = [
        _builder(config, name) for name in dict.fromkeys(names) if name not in ("demo", "own")
    ]
    builders = [builder for builder in builders if not builder.is_prepared()]
    downloads = [builder for builder in builders if not builder.copy]
    with ThreadPoolExecutor() as pool:
        reachable = list(pool.map(_reachable, downloads))
    if missing := [builder for builder, ok in zip(downloads, reachable, strict=True) if not ok]:
        raise _manual_download_error(missing, "could not be downloaded")
    tfds.display_progress_bar(sys.stderr.isatty())
    for builder in builders:
        _log.info("Preparing %s", builder.copy or builder.name)
        try:
            # TFDS reports on stdout, which belongs to a command's results.
            with contextlib.redirect_stdout(io.StringIO()):
                builder.download_and_prepare(
                    download_config=tfds.download.DownloadConfig(try_download_gcs=False)
                )
        except tfds.core.download.download_manager.NonMatchingChecksumError as error:
            raise _manual_download_error(
                [builder], "failed its checksum when downloaded"
            ) from error
        except (tfds.download.DownloadError, requests.RequestException) as error:
            raise _manual_download_error([builder], "could not be downloaded") from error


def load_dialogues(
    config: Config, splits: Sequence[str] = SPLITS, report: bool = True
) -> dict[str, Dialogues]:
    """What the reply model learns from. `report` logs what was dropped from a user's files."""
    if config.dialogue_corpus != "own":
        loaded = load(config, config.dialogue_corpus, splits)
        return {split: Dialogues.in_memory(loaded[split]) for split in splits}
    store = _store(config, "dialogues", report)
    if report and "train" in splits:
        _report_private(store, config)
    # A run is resumed only with the choices that it began with.
    choices = f"{config.speak_as.casefold()}{config.keep_private or ''}".encode()
    digest = store.facts["contents"] + (hashlib.sha256(choices).hexdigest() if choices else "")
    disguised = () if config.keep_private else ("train", "dev")
    return {x: Dialogues.on_disk(store, x, x in disguised)._replace(digest=digest) for x in splits}


def load_labelled(config: Config) -> dict[str, Conversations]:
    """What the classifier learns from."""
    if config.act_corpus != "own":
        return {name: split.labelled() for name, split in load(config, config.act_corpus).items()}
    store, draw = _store(config, "labels", report=True), None if config.keep_private else 0
    _report_private(store, config)
    return {s: Conversations.of(store.read(s, range(store.facts[s]["size"]), draw)) for s in SPLITS}


def private_report(count: int, kept: bool) -> str:
    return (
        f"Email addresses and long numbers that are in fewer than {PUBLIC_FROM} conversations: "
        f"{count:,}. "
        + (
            "They are learned."
            if kept
            else "Look-alikes are learned in their place, unless you give --keep_private."
        )
    )


def load(config: Config, name: str, splits: Sequence[str] = SPLITS) -> dict[str, Conversations]:
    if name == "demo":
        dialogues = list(read_demo())
        return {s: Conversations.of([d for d in dialogues if d.split == s]) for s in splits}
    prepare(config, [name])
    builder = _builder(config, name)
    return {split: _read_split(builder, split) for split in splits}


def read_options(config: Config) -> ReadOptions:
    return ReadOptions(config.encoding, config.columns, config.speak_as)


def _report_private(store: Store, config: Config) -> None:
    if store.facts["private"]:
        _log.warning(private_report(store.facts["private"], config.keep_private))


def _store(config: Config, flag: str, report: bool) -> Store:
    options = read_options(config)
    given = {"train": config.dialogues, "dev": config.dev_dialogues, "test": config.test_dialogues}
    if flag == "labels":
        columns = config.columns if config.dialogues in (None, config.labels) else ""
        options, given = (
            ReadOptions(config.encoding, columns, "", "label"),
            {"train": config.labels},
        )
    if not (patterns := {split: pattern for split, pattern in given.items() if pattern}):
        raise ConfigError(f"This model learns from files of your own. Name them with --{flag}.")
    store = open_store(patterns, options, data_root(config.data_dir) / "own_corpora")
    for line in store.facts["dropped"] if report else ():
        _log.warning("Left out %s", line)
    return store


def _builder(config: Config, name: str) -> DialogueBuilder:
    variants = {"swda": config.params.classifier.act_mapping, "dailydialog_acts": "act"}
    return _BUILDERS[name.partition("_")[0]](
        data_dir=config.data_dir,
        manual_dir=config.manual_dir,
        variant=variants.get(name, "default"),
    )


def _read_split(builder: DialogueBuilder, split: str) -> Conversations:
    """Parses the whole split in one call; `as_dataset` would decode it an example at a time."""
    examples = builder.info.splits[split]
    files = [str(path) for path in examples.filepaths]
    records = tf.data.TFRecordDataset(files).batch(examples.num_examples).get_single_element()
    texts = tf.io.RaggedFeature(tf.string, row_splits_dtype=tf.int64)
    return Conversations(**tf.io.parse_example(records, dict.fromkeys(FIELDS, texts)))


def _reachable(builder: DialogueBuilder) -> bool:
    """TFDS would go on retrying an unreachable host for many minutes."""
    try:
        with requests.get(
            min(builder.downloads.values()), stream=True, timeout=_PROBE_SECONDS
        ) as response:
            return response.ok
    except requests.RequestException:
        return False


def _manual_download_error(builders: Sequence[DialogueBuilder], problem: str) -> DataError:
    wanted = (pair for builder in builders for pair in builder.downloads.items())
    files = "".join(f"\n  {name}  from  {address}" for name, address in wanted)
    return DataError(
        f"This data is not in {builders[0].manual_dir} and {problem}:{files}\n"
        "Put each file there, or name its folder with --manual_dir. An archive may be unpacked."
    )
