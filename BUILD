"""A library for each subpackage, the command and the tests. See CONTRIBUTING.md.

Third-party packages come from the Python that is first on PATH.
"""

load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

py_library(
    name = "base",
    srcs = [
        "seq2seq_ctx/errors.py",
        "seq2seq_ctx/runtime.py",
    ],
)

py_library(
    name = "config",
    srcs = glob(["seq2seq_ctx/config/*.py"]),
    data = glob(["example_configs/*.yml"]),
    deps = [":base"],
)

py_library(
    name = "corpora",
    srcs = glob(["seq2seq_ctx/corpora/*.py"]),
    data = glob(["seq2seq_ctx/corpora/*.tsv"]),
    deps = [":base"],
)

py_library(
    name = "text",
    srcs = glob(["seq2seq_ctx/text/*.py"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
    ],
)

py_library(
    name = "data",
    srcs = glob(["seq2seq_ctx/data/*.py"]),
    data = glob(["seq2seq_ctx/data/*.tsv"]),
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
        ":text",
    ],
)

py_library(
    name = "models",
    srcs = glob(["seq2seq_ctx/models/*.py"]),
    deps = [
        ":base",
        ":config",
        ":layers",
        ":text",
    ],
)

py_library(
    name = "decoding",
    srcs = glob(["seq2seq_ctx/decoding/*.py"]),
    data = glob(["seq2seq_ctx/decoding/*.txt"]),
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
    data = glob(["seq2seq_ctx/inference/*.txt"]),
    deps = [
        ":base",
        ":config",
        ":corpora",
        ":decoding",
        ":layers",
        ":models",
        ":text",
    ],
)

py_library(
    name = "evaluation",
    srcs = glob(["seq2seq_ctx/evaluation/*.py"]),
    data = glob([
        "seq2seq_ctx/evaluation/*.html",
        "seq2seq_ctx/evaluation/*.json",
    ]),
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
        ":decoding",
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
    data = glob(["seq2seq_ctx/serving/static/*"]),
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
        ":data",
        ":evaluation",
        ":inference",
        ":serving",
        ":training",
    ],
)

py_library(
    name = "package",
    srcs = ["seq2seq_ctx/__init__.py"],
    deps = [":cli"],
)

py_binary(
    name = "seq2seq-ctx",
    srcs = ["seq2seq_ctx/__main__.py"],
    main = "seq2seq_ctx/__main__.py",
    deps = [":package"],
)

[
    py_test(
        name = path[len("tests/"):-len(".py")],
        size = "large",
        srcs = glob(["tests/*.py"]),
        args = [path],
        data = [
            "BUILD",
            "pyproject.toml",
        ] + glob([
            "bin/**",
            "docs/*.md",
            "example_configs/*",
            "notebooks/*",
            "tests/formats/**",
        ]),
        legacy_create_init = False,
        main = "tests/run_pytest.py",
        deps = [":package"],
    )
    for path in glob(["tests/test_*.py"])
]
