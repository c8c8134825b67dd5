PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
DATA_FLAGS := $(if $(MANUAL_DIR),--manual_dir "$(MANUAL_DIR)")
IN_PARALLEL := --numprocesses 2 --dist loadgroup
TRAIN := $(BIN)/seq2seq-ctx train $(DATA_FLAGS) --early_stopping_patience 0 --config_paths=example_configs

.PHONY: install demo lint test test-all test-colab reproduce bench bench-peers

install: $(VENV)/installed

$(VENV)/installed: setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/seq2seq-ctx train --config_paths=example_configs/demo.yml
	@printf '%s\n' "Hello!" "I want to watch a film tonight." "What do you recommend?" \
	    "I am hungry." "What do you recommend?" "Thank you!" \
	    | $(BIN)/seq2seq-ctx chat --model_dir runs/demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest $(IN_PARALLEL) -m "not slow"

test-all: lint
	TF_ENABLE_ONEDNN_OPTS=1 $(BIN)/pytest $(IN_PARALLEL)

# The packages of Colab's two images, and the TensorFlow of the newest TensorFlow Serving.
COLAB_PYTHON ?= python3.13
PACKAGES_tpu := jax==0.11.2 protobuf==7.36.2 tensorflow-datasets==4.9.10
PACKAGES_gpu := jax==0.11.1 protobuf==6.33.6 tensorflow==2.21.0 tensorflow-text==2.21.1
PACKAGES_serving := tensorflow==2.20.0

test-colab: install fresh-tpu fresh-gpu fresh-serving
	.venv-tpu/bin/python tests/colab_kernel.py tpu install
	.venv-gpu/bin/python tests/colab_kernel.py gpu install
	SERVING_PYTHON=.venv-serving/bin/python $(BIN)/pytest tests/test_export.py -k "session or awkward"

fresh-%:
	$(COLAB_PYTHON) -m venv --clear .venv-$*
	.venv-$*/bin/pip install --quiet keras==3.13.2 numpy==2.1.3 scipy $(PACKAGES_$*)

# The paper's experiment, and two more models. They share a seed, so they see the same replies for
# the same number of steps. Run it again after an interruption and it carries on.
reproduce: install
	$(TRAIN)/css.yml
	$(TRAIN)/baseline1.yml --context_model runs/css
	$(TRAIN)/baseline2.yml --context_model runs/css
	$(TRAIN)/css_sentence.yml --context_model runs/css
	$(TRAIN)/css_plus.yml
	$(BIN)/seq2seq-ctx evaluate \
	    --model_dir runs/baseline1,runs/baseline2,runs/css_sentence,runs/css_plus,runs/css \
	    --output_dir report $(DATA_FLAGS) $(if $(PROMPTS),--prompts "$(PROMPTS)")

# These need runs/css, runs/chat, the corpora in MANUAL_DIR and an otherwise idle machine.
BENCH = $(BIN)/python benchmarks
CORPORA = "$(or $(MANUAL_DIR),$(error Set MANUAL_DIR))"

bench: install
	$(BENCH)/readers.py $(CORPORA)
	$(BENCH)/interfaces.py runs/css $(CORPORA)
	$(BENCH)/pretrained.py runs/chat $(CORPORA)
	$(BENCH)/pretrained.py runs/css $(CORPORA) chat
	$(BENCH)/kernels.py training runs/css $(CORPORA)
	$(BENCH)/kernels.py replying runs/css $(CORPORA)
	$(BIN)/seq2seq-ctx export --model_dir runs/css --export_dir runs/bench_export
	$(BENCH)/serve.py runs/bench_export $(CORPORA)

bench-peers: install .venv-torch/ready .venv-opennmt-py/ready .venv-opennmt-tf/ready
	$(BENCH)/beside_transformers.py reply runs/chat $(CORPORA) .venv-torch
	$(BENCH)/beside_transformers.py train runs/chat $(CORPORA) .venv-torch
	$(if $(LLAMA_BIN),$(BENCH)/beside_transformers.py llama runs/chat .venv-torch "$(LLAMA_BIN)")
	$(if $(FAQ_DIR),$(BENCH)/faq.py speed "$(FAQ_DIR)" .venv-torch)
	$(BENCH)/beside_opennmt.py reply runs/css $(CORPORA) .venv-opennmt-tf
	$(BENCH)/beside_opennmt.py train $(CORPORA) .venv-opennmt-py

# OpenNMT-tf needs this Python. OpenNMT-py pins an old torch, so its needs are listed apart.
PEER_PYTHON ?= python3.11

.venv-%/ready: benchmarks/peers/%.txt
	$(if $(findstring opennmt,$*),$(PEER_PYTHON),$(PYTHON)) -m venv --clear .venv-$*
	.venv-$*/bin/pip install --quiet --requirement $<
	$(if $(filter opennmt-py,$*),.venv-$*/bin/pip install --quiet --no-deps OpenNMT-py==3.5.1)
	touch $@
