model: ActClassifier
act_corpus: demo
model_params:
  classifier:
    vocab_size: 20
    embedding.dim: 3
    filter_widths: [2]
    num_filters: 3
    hidden_units: 4
    optimizer: {name: Momentum, learning_rate: 0.2, params.momentum: 0.9, warmup_steps: 0, decay_share: 0}
