dialogue_corpus: demo
act_corpus: demo
batch_tokens: 200
extra_contexts:
- demo
model_params:
  vocab_size: 60
  embedding.dim: 6
  encoder.params.rnn_cell.cell_params.num_units: 4
  decoder.params.rnn_cell.cell_params.num_units: 6
  attention.params.num_units: 8
  softmax.cutoffs:
  - 20
  - 40
  softmax.tail_dims:
  - 4
  - 2
  optimizer.learning_rate: 0.02
  classifier:
    vocab_size: 60
    embedding.dim: 4
    filter_widths:
    - 2
    - 3
    num_filters: 2
    hidden_units: 8
    optimizer.learning_rate: 0.02
    train_epochs: 3
    history: 2
  copy.window: 4
  copy.num_units: 4
  steering.enabled: true
