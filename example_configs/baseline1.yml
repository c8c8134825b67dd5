# The paper's Baseline 1: css.yml without the context. It sees only the turn that it answers.
model: DialogueSeq2Seq
output_dir: runs/baseline1

model_params:
  context.enabled: false
