# A small translation model. Add the data as docs/tf-seq2seq.md shows.
model: AttentionSeq2Seq

model_params:
  embedding.dim: 128
  source.reverse: false
  attention.class: AttentionLayerDot
  attention.params: {num_units: 128}
  encoder.params:
    rnn_cell: &cell
      cell_class: GRUCell
      cell_params: {num_units: 128}
      num_layers: 1
      dropout_input_keep_prob: 0.8
  decoder.params:
    rnn_cell: {<<: *cell, num_layers: 1}
  optimizer.params: {epsilon: 8.0e-7}
