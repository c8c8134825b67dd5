# The authors' own recipe, as an overlay on any of the other configs:
#   bin/train --config_paths=example_configs/css.yml,example_configs/paper_recipe.yml
# It is slow on a CPU. The model goes to its own folder; with a baseline, give --output_dir.
output_dir: runs/paper_recipe
batch_size: 64
train_epochs: 15
early_stopping_patience: 0

model_params:
  context.window: 2
  source.blank_share: 0
  softmax.type: full
  attention.params.scale: false
  bridge.class: ZeroBridge
  embedding.init_scale: 0.04
  dropout_ramp_epochs: 0
  encoder.params:
    rnn_cell: &dropout {dropout_input_keep_prob: 0.8, dropout_output_keep_prob: 1.0}
  decoder.params:
    rnn_cell: *dropout
  optimizer:
    <<: &constant_adam
      name: Adam
      learning_rate: 0.0005
      clip_gradients: 5.0
      weight_decay: 0
      warmup_steps: 0
      decay_share: 0
    params: {epsilon: 0.0000008}
  classifier:
    act_mapping: paper
    dropout_keep_prob: 0.5
    class_balance: 0
    batch_size: 64
    train_epochs: 3
    optimizer: *constant_adam
