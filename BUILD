"""One library for each subpackage. Third-party packages come from the Python environment."""

load("@rules_python//python:defs.bzl", "py_binary", "py_library")

py_library(
    name = "base",
    srcs = [
        "seq2seq_ctx/__init__.py",
        "seq2seq_ctx/errors.py",
        "seq2seq_ctx/runtime.py",
    ],
)

py_library(
    name = "config",
    srcs = glob(["seq2seq_ctx/config/*.py"]),
    deps = [":base"],
)

py_library(
    name = "corpora",
    srcs = glob(["seq2seq_ctx/corpora/*.py"]),
    data = ["seq2seq_ctx/corpora/demo_dialogues.tsv"],
    deps = [":base"],
)

py_library(
    name = "text",
    srcs = glob(["seq2seq_ctx/text/*.py"]),
    deps = [
        ":base",
        ":config",
    ],
)

py_library(
    name = "data",
    srcs = glob(["seq2seq_ctx/data/*.py"]),
    data = ["seq2seq_ctx/data/checksums.tsv"],
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":text",
    ],
)

py_library(
    name = "layers",
    srcs = glob(["seq2seq_ctx/layers/*.py"]),
    deps = [
        ":base",
        ":config",
    ],
)

py_library(
    name = "models",
    srcs = glob(["seq2seq_ctx/models/*.py"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":layers",
        ":text",
    ],
)

py_library(
    name = "decoding",
    srcs = glob(["seq2seq_ctx/decoding/*.py"]),
    data = ["seq2seq_ctx/decoding/profanity.txt"],
    deps = [
        ":base",
        ":config",
        ":layers",
        ":text",
    ],
)

py_library(
    name = "inference",
    srcs = glob(["seq2seq_ctx/inference/*.py"]),
    data = ["seq2seq_ctx/inference/serving_ops.txt"],
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":decoding",
        ":models",
        ":text",
    ],
)

py_library(
    name = "evaluation",
    srcs = glob(["seq2seq_ctx/evaluation/*.py"]),
    data = [
        "seq2seq_ctx/evaluation/report.html",
        "seq2seq_ctx/evaluation/specificity.json",
    ],
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":inference",
        ":models",
        ":text",
    ],
)

py_library(
    name = "training",
    srcs = glob(["seq2seq_ctx/training/*.py"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":evaluation",
        ":inference",
        ":layers",
        ":models",
        ":text",
    ],
)

py_library(
    name = "serving",
    srcs = glob(["seq2seq_ctx/serving/*.py"]),
    data = [
        "seq2seq_ctx/serving/static/chat.css",
        "seq2seq_ctx/serving/static/chat.html",
        "seq2seq_ctx/serving/static/chat.js",
    ],
    deps = [
        ":base",
        ":inference",
    ],
)

py_library(
    name = "cli",
    srcs = glob(["seq2seq_ctx/cli/*.py"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":evaluation",
        ":inference",
        ":serving",
        ":training",
    ],
)

py_binary(
    name = "seq2seq-ctx",
    srcs = ["seq2seq_ctx/__main__.py"],
    main = "seq2seq_ctx/__main__.py",
    deps = [":cli"],
)
