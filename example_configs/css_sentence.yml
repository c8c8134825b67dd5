# css.yml with a second context encoder, which knows language: a pretrained sentence encoder. Its
# vector stands beside the act CNN's, and the two are joined to the encoder's states as one.
model: DialogueSeq2Seq
output_dir: runs/css_sentence

model_params:
  context.sentence_encoder: sentence-transformers/all-MiniLM-L6-v2
