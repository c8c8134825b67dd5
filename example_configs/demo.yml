# A small model on the model-written corpus that ships in the package. It needs no download.
model: DialogueSeq2Seq
output_dir: runs/demo
dialogue_corpus: demo
act_corpus: demo
batch_tokens: 300
train_epochs: 20
eval_every_n_steps: 250

model_params:
  context.window: 3
  embedding.dim: 48
  encoder.params:
    rnn_cell:
      cell_params: {num_units: 48}
  decoder.params:
    rnn_cell:
      cell_params: {num_units: 96}
  attention.params: {num_units: 96}
  optimizer.learning_rate: 0.008
  classifier:
    embedding.dim: 32
    num_filters: 32
    hidden_units: 128
    batch_size: 64
    train_epochs: 6
  # This corpus has one right answer to each turn, so the most probable reply is the best one.
  inference:
    sampling.top_k: 0
    max_length: 30
    block_ngrams: 0
    generic_penalty: 0
    said_before_penalty: 0
