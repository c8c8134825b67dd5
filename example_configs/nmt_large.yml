# A large translation model. Add the data as docs/tf-seq2seq.md shows.
model: AttentionSeq2Seq

model_params:
  embedding.dim: 512
  source.reverse: false
  attention.class: AttentionLayerBahdanau
  attention.params: {num_units: 512}
  encoder.params:
    rnn_cell: &cell
      cell_class: LSTMCell
      cell_params: {num_units: 512}
      num_layers: 2
      dropout_input_keep_prob: 0.8
  decoder.params:
    rnn_cell: {<<: *cell, num_layers: 4}
  optimizer.params: {epsilon: 8.0e-7}
