# The dialogue-act CNN alone, on Switchboard. Other runs can reuse it with --context_model.
model: ActClassifier
output_dir: runs/act_cnn
