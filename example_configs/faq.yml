# Answers with the user's approved replies, word for word, or declines. Give it --dialogues faq.csv.
# For other languages than English, name sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2.
model: FAQ
output_dir: runs/faq

model_params:
  context.sentence_encoder: sentence-transformers/all-MiniLM-L6-v2
