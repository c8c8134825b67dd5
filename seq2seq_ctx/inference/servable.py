"""What TensorFlow Serving asks of a SavedModel: ops that it has, and requests to warm it up."""

from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import tensorflow as tf

from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.inference.exported import read_meta_graph

WARMUP_FILE = Path("assets.extra") / "tf_serving_warmup_requests"

_WARMUP_ROWS = {
    "dialogue": "Hi.\nHello.\nHow are you?",
    "reply": "Fine, thanks.",
    "text": "Do you like films?",
    "seed": 0,
    "act": "",
}


def write_warmup(version: Path, functions: Mapping[str, Any]) -> None:
    """Writes a PredictionLog for each signature.

    They are encoded here to spare a dependency on tensorflow-serving-api.
    The field numbers are those of its prediction_log.proto and predict.proto.
    """
    with tf.io.TFRecordWriter(str(version / WARMUP_FILE)) as writer:
        for name, function in functions.items():
            request = _field(1, _field(3, name.encode()))  # model_spec.signature_name
            for spec in function.structured_input_signature[0]:
                tensor = tf.make_tensor_proto([_WARMUP_ROWS[spec.name]], spec.dtype)
                entry = _field(1, spec.name.encode()) + _field(2, tensor.SerializeToString())
                request += _field(2, entry)  # inputs
            writer.write(_field(6, _field(1, request)))  # predict_log.request


def check(version: Path) -> None:
    """Refuses a graph that needs Python, cuDNN, XLA or any op not known to be in Serving 2.20."""
    if problems := sorted(set(_problems(read_meta_graph(version).graph_def))):
        raise ModelError(
            f"TensorFlow Serving 2.20 could not run this model: {'; '.join(problems)}."
        )


def serving_ops() -> set[str]:
    lines = (resources.files(__package__) / "serving_ops.txt").read_text("utf-8").splitlines()
    return {op for line in lines if not line.startswith("#") for op in line.split()}


def _problems(graph: tf.compat.v1.GraphDef) -> Iterator[str]:
    functions = graph.library.function
    known = serving_ops() | {function.signature.name for function in functions}
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    yield from (f"it uses the op {node.op}" for node in nodes if node.op not in known)
    for part in [*nodes, *functions]:
        if "_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b:
            yield "part of it must be compiled with XLA"


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protocol buffer field."""
    size, prefix = len(payload), [number << 3 | 2]
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*prefix, size]) + payload
