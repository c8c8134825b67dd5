"""Prints seq2seq_ctx/inference/serving_ops.txt. Run it under TensorFlow 2.20."""

import re
import textwrap

import tensorflow as tf

HEADER = """\
# The ops that an export may use: those of TensorFlow 2.20, which Serving 2.20 is built on, less
# the ones that need Python, cuDNN, XLA, a TPU or tf.data, plus the tensorflow-text ops in use.
# Written by benchmarks/list_serving_ops.py."""
UNFIT = re.compile(r"PyFunc|Cudnn|Xla|TPU|Dataset|Iterator|Nccl|Collective")
TEXT_OPS = ("NormalizeUTF8", "WordpieceTokenizeWithOffsets")

assert tf.__version__.startswith("2.20."), tf.__version__
names = [name for name in dir(tf.raw_ops) if name[0].isupper() and not UNFIT.search(name)]
print(HEADER, textwrap.fill(" ".join(sorted([*names, *TEXT_OPS])), 100), sep="\n")
