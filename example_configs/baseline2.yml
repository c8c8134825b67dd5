# The paper's Baseline 2: Baseline 1 whose source is the window's turns joined.
model: DialogueSeq2Seq
output_dir: runs/baseline2

model_params:
  context.enabled: false
  source.join_window: true
