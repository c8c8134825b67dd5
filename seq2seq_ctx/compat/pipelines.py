"""tf-seq2seq's input pipelines: pairs of a source and a target, in text or TFRecord files."""

from collections.abc import Iterator

import tensorflow as tf
from google.protobuf.message import DecodeError

from seq2seq_ctx.compat import token_files
from seq2seq_ctx.compat.components import Pipeline
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.corpora import sources
from seq2seq_ctx.corpora.store import open_pairs
from seq2seq_ctx.data.builders import data_root
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.errors import ConfigError, DataError


def load_pairs(config: Config, pipeline: Pipeline, key: str) -> Dialogues:
    """Each pair as a conversation of two turns. `key` names the pipeline in an error."""
    if _reads_records(pipeline, key):
        patterns, fields = pipeline.files, [pipeline.source_field, pipeline.target_field]
        pairs: Iterator = _records(pipeline, fields, config.encoding)
    elif pipeline.target_files:
        patterns, fields = pipeline.source_files + pipeline.target_files, []
        pairs = token_files.read_pairs(
            pipeline.source_files, pipeline.target_files, config.encoding
        )
    else:
        raise ConfigError(f"{key}.params.target_files is missing.")
    reading = f"{config.encoding} {len(pipeline.source_files)} {fields}"
    store = open_pairs(patterns, reading, pairs, data_root(config.data_dir) / "own_corpora")
    return Dialogues.on_disk(store, "train")


def read_sources(pipeline: Pipeline, encoding: str) -> list[str]:
    if _reads_records(pipeline, "input_pipeline"):
        return [source for (source,) in _records(pipeline, [pipeline.source_field], encoding)]
    return list(token_files.lines_of(pipeline.source_files, encoding))


def _reads_records(pipeline: Pipeline, key: str) -> bool:
    if not pipeline.kind:
        raise ConfigError(f"{key} is missing. Give its `class` and `params`.")
    records = pipeline.kind == "TFRecordInputPipeline"
    if not (pipeline.files if records else pipeline.source_files):
        raise ConfigError(f"{key}.params.{'files' if records else 'source_files'} is missing.")
    return records


def _records(pipeline: Pipeline, fields: list[str], encoding: str) -> Iterator[list[str]]:
    for path in (path for pattern in pipeline.files for path in sources.find_files(pattern)):
        try:
            blocks = tf.data.TFRecordDataset(str(path)).batch(1000).as_numpy_iterator()
            for number, record in enumerate((r for block in blocks for r in block), start=1):
                features = tf.train.Example.FromString(record).features.feature
                texts = [features[field].bytes_list.value for field in fields]
                if wrong := [f for f, found in zip(fields, texts, strict=True) if len(found) != 1]:
                    raise DataError(f"{path}, record {number}: {wrong[0]} must be one string.")
                yield [text.decode(encoding).rstrip("\r\n") for (text,) in texts]
        except (tf.errors.DataLossError, DecodeError) as error:
            raise DataError(f"{path} is damaged, or is no TFRecord file of Examples.") from error
        except UnicodeError as error:
            raise DataError(f"{path}, record {number}: this is not {encoding}.") from error
