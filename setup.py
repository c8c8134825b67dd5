from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="seq2seq_ctx",
    version="0.1.0",
    description="Dialogue models that know their conversation, in TensorFlow and Keras.",
    long_description=(Path(__file__).parent / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.13",  # which Colab has
    packages=[*find_packages(include=["seq2seq_ctx*"]), "seq2seq_ctx.example_configs"],
    package_dir={"seq2seq_ctx": "seq2seq_ctx", "seq2seq_ctx.example_configs": "example_configs"},
    package_data={"": ["*.tsv", "*.txt", "*.json", "*.html", "static/*", "*.yml"]},
    install_requires=[
        "absl-py",
        "aiohttp>=3.10",
        "cloudpickle",
        "etils[epath]>=1.13",
        "huggingface_hub>=1.0",
        "importlib_resources",  # tensorflow-datasets needs it for checksums, but does not say so
        "jinja2",
        "keras>=3.12",
        "matplotlib",
        "ml_dtypes",
        "numpy<2.6",  # with which TensorFlow 2.22 fails on import
        "protobuf>=6.31.1",  # tensorflow-metadata needs it, but does not say so
        "pyarrow",
        "python-dateutil",
        "pyyaml",
        "requests",
        "sacrebleu>=2",
        "safetensors",
        "tensorboard",
        "tensorflow>=2.20",
        "tensorflow-datasets>=4.9.9",  # earlier releases look in a cloud bucket by default
        "tensorflow-text>=2.20,!=2.21.0",  # which fails on import
        "tqdm",
        "webvtt-py>=1",
    ],
    extras_require={
        "jax": ["jax>=0.7", "scipy"],  # Keras's JAX backend needs SciPy, but does not say so
        "dev": [
            "hypothesis",
            "jax>=0.7",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "scipy",
            "setuptools>=70.1",  # a test builds the wheel
            "tokenizers>=1",  # what our own tokenisers are checked against
            "types-python-dateutil",
            "types-PyYAML",
            "types-requests",
        ],
    },
    entry_points={"console_scripts": ["seq2seq-ctx = seq2seq_ctx.cli.main:main"]},
)
