# css.yml that can also copy words from the conversation, be asked for a dialogue act, and tag a
# turn in the light of those before it.
model: DialogueSeq2Seq
output_dir: runs/css_plus

model_params:
  copy.window: 8
  steering.enabled: true
  classifier.history: 6
  classifier.train_epochs: 3

# With --dialogues, training fits this to your data.
adjustable_params:
  # Copying already ties a reply to its prompt, so decoding need not push as hard.
  inference.generic_penalty: 0.3
