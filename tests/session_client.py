"""Runs an export as TensorFlow Serving does: in a session, by the signatures' tensor names.

Usage: session_client.py VERSION_DIR < requests.json. It imports core TensorFlow alone. Each
request is [signature, {input: rows}], with text as Latin-1 so that any bytes can be sent.
"""

import json
import sys

import numpy as np
import tensorflow as tf


def main(path):
    results = []
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], path).signature_def
        for name, inputs in json.load(sys.stdin):
            feeds = {
                tensor.name: [v.encode("latin-1") if isinstance(v, str) else v for v in inputs[key]]
                for key, tensor in signatures[name].inputs.items()
            }
            fetches = {key: tensor.name for key, tensor in signatures[name].outputs.items()}
            results.append(
                {k: np.asarray(v).tolist() for k, v in session.run(fetches, feeds).items()}
            )
    assert not {"seq2seq_ctx", "tensorflow_text"} & set(sys.modules)
    json.dump(results, sys.stdout, default=bytes.decode)


if __name__ == "__main__":
    main(sys.argv[1])
