# The paper's context model (CSS), with the best recipe found for it. The recipe is the defaults,
# which docs/configuration.md lists; the architecture is spelled out here.
model: DialogueSeq2Seq
output_dir: runs/css

model_params:
  vocab_size: 31000
  embedding.dim: 128
  context.enabled: true
  context.window: 4
  encoder.params:
    rnn_cell:
      cell_params: {num_units: 256}
  decoder.params:
    rnn_cell:
      cell_params: {num_units: 256}
  attention.params: {num_units: 256}
  softmax.type: adaptive
  classifier:
    embedding.dim: 128
    max_seq_len: 25
    filter_widths: [3, 4, 5, 6, 8]
    num_filters: 128
    hidden_units: 512
