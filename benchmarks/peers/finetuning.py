"""transformers makes one AdamW update of the model named for each batch of ids and lengths.

The embeddings are frozen. The products are in the type named, as ours are.
"""

import json
import sys

import torch
import transformers

name, precision = sys.argv[1:]
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).train()
model.get_input_embeddings().requires_grad_(False)
optimizer = torch.optim.AdamW([x for x in model.parameters() if x.requires_grad], 2e-4, fused=True)
for line in sys.stdin:
    ids, lengths = map(torch.tensor, json.loads(line))
    labels = ids.masked_fill(torch.arange(ids.shape[1]) >= lengths[:, None], -100)
    with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
        loss = model(ids, labels=labels, use_cache=False).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(loss.item(), flush=True)
