"""sentence-transformers stores a first list of questions, and then finds each new one's nearest."""

import json
import sys

from sentence_transformers import SentenceTransformer, util

model = SentenceTransformer(sys.argv[1])
options = {"convert_to_tensor": True, "normalize_embeddings": True}
stored = model.encode(json.loads(sys.stdin.readline()), **options)
print(len(stored), flush=True)
for line in sys.stdin:
    asked = model.encode(json.loads(line), **options)
    (hits,) = util.semantic_search(asked, stored, top_k=5, score_function=util.dot_score)
    print(hits[0]["corpus_id"], flush=True)
