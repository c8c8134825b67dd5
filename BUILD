"""A library for each subpackage, the command and the tests. See CONTRIBUTING.md.

Third-party packages come from the Python that is first on PATH.
"""

load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

py_library(
    name = "base",
    srcs = [
        "seq2seq_ctx/backends.py",
        "seq2seq_ctx/errors.py",
        "seq2seq_ctx/examples.py",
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
    data = glob([
        "seq2seq_ctx/corpora/*.json",
        "seq2seq_ctx/corpora/*.tsv",
        "seq2seq_ctx/corpora/*.txt",
    ]),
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
    ],
)

py_library(
    name = "kernels",
    srcs = glob(["seq2seq_ctx/kernels/*.py"]),
    deps = [
        ":config",
        ":layers",
    ],
)

py_library(
    name = "models",
    srcs = glob(["seq2seq_ctx/models/*.py"]),
    deps = [
        ":base",
        ":config",
        ":layers",
    ],
)

py_library(
    name = "assembly",
    srcs = glob(["seq2seq_ctx/assembly/*.py"]),
    deps = [
        ":base",
        ":config",
        ":layers",
        ":models",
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
    name = "storage",
    srcs = glob(["seq2seq_ctx/storage/*.py"]),
    deps = [
        ":assembly",
        ":base",
        ":config",
        ":models",
        ":text",
    ],
)

py_library(
    name = "inference",
    srcs = glob(["seq2seq_ctx/inference/*.py"]),
    data = glob(["seq2seq_ctx/inference/*.txt"]),
    deps = [
        ":assembly",
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":decoding",
        ":kernels",
        ":layers",
        ":models",
        ":storage",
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
        ":assembly",
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":inference",
        ":layers",
        ":models",
        ":storage",
        ":text",
    ],
)

py_library(
    name = "training",
    srcs = glob(["seq2seq_ctx/training/*.py"]),
    deps = [
        ":assembly",
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":evaluation",
        ":kernels",
        ":layers",
        ":models",
        ":storage",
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
        ":storage",
    ],
)

py_library(
    name = "compat",
    srcs = glob(["seq2seq_ctx/compat/*.py"]),
    data = glob(["seq2seq_ctx/compat/*.html"]),
    deps = [
        ":assembly",
        ":base",
        ":config",
        ":corpora",
        ":data",
        ":decoding",
        ":inference",
        ":kernels",
        ":storage",
        ":text",
        ":training",
    ],
)

py_library(
    name = "api",
    srcs = [
        "seq2seq_ctx/__init__.py",
        "seq2seq_ctx/api.py",
    ],
    deps = [
        ":assembly",
        ":base",
        ":compat",
        ":config",
        ":evaluation",
        ":inference",
        ":layers",
        ":storage",
        ":training",
    ],
)

py_library(
    name = "cli",
    srcs = glob(["seq2seq_ctx/cli/*.py"]),
    deps = [
        ":api",
        ":base",
        ":compat",
        ":config",
        ":corpora",
        ":data",
        ":evaluation",
        ":inference",
        ":serving",
        ":storage",
        ":training",
    ],
)

py_binary(
    name = "seq2seq-ctx",
    srcs = ["seq2seq_ctx/__main__.py"],
    main = "seq2seq_ctx/__main__.py",
    deps = [":cli"],
)

[
    py_test(
        name = path[len("tests/"):-len(".py")],
        size = "large",
        srcs = glob(["tests/*.py"]),
        args = [path],
        data = [
            "BUILD",
            "README.md",
            "pyproject.toml",
            "setup.py",
        ] + glob([
            "bin/**",
            "docs/*.md",
            "example_configs/*",
            "notebooks/*",
            "tests/formats/**",
            "tests/inputs/**",
        ]),
        legacy_create_init = False,
        main = "tests/run_pytest.py",
        deps = [":cli"],
    )
    for path in glob(["tests/test_*.py"])
]
