# The paper's model for casual chat, with a sentence encoder's context and a ranker. It trains and
# replies far faster than chat.yml, and makes less sense.
model: DialogueSeq2Seq
output_dir: runs/chat_small
dialogue_corpus: chat

model_params:
  context.sentence_encoder: sentence-transformers/all-MiniLM-L6-v2
  context.window: 2
  ranker.enabled: true
  inference:
    beam_search.length_penalty_weight: 0.6
    sampling.temperature: 0.45
    generic_penalty: 0

# With --dialogues, training fits these to your data.
adjustable_params:
  inference: {beam_search.beam_width: 16, min_length: 5}
