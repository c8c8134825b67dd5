# The model that we recommend. Its decoder is a pretrained language model, which is told the
# conversation's context vector and can be asked for an act. A ranker chooses among its replies.
model: DialogueSeq2Seq
output_dir: runs/chat
dialogue_corpus: chat
batch_tokens: 600
train_minutes: 20

model_params:
  decoder.pretrained: HuggingFaceTB/SmolLM2-135M-Instruct
  context.sentence_encoder: sentence-transformers/all-MiniLM-L6-v2
  ranker.enabled: true
  steering: {enabled: true, share: 0.5}
  optimizer: {learning_rate: 0.0015, weight_decay: 0}
  inference:
    beam_search.length_penalty_weight: 0.6
    sampling: {temperature: 0.45, awaited: 0.9}

# With --dialogues, training fits these to your data.
adjustable_params:
  source.max_seq_len: 128
  target.max_seq_len: 128
  inference: {beam_search.beam_width: 12, min_length: 5}
