# A medium translation model. Add the data as docs/tf-seq2seq.md shows.
model: AttentionSeq2Seq

model_params:
  embedding.dim: 256
  source.reverse: false
  attention.class: AttentionLayerBahdanau
  attention.params: {num_units: 256}
  encoder.params:
    rnn_cell: &cell
      cell_class: GRUCell
      cell_params: {num_units: 256}
      num_layers: 1
      dropout_input_keep_prob: 0.8
  decoder.params:
    rnn_cell: {<<: *cell, num_layers: 2}
  optimizer.params: {epsilon: 8.0e-7}
