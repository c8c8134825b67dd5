"""transformers answers each dialogue with the published model named, greedily and in bfloat16."""

import json
import sys

import torch
import transformers

ROLE = "You are a friendly person having a casual chat. Reply in one short sentence."

tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.bfloat16)
for line in sys.stdin:
    turns = json.loads(line)
    said = [{"role": "assistant" if n % 2 else "user", "content": x} for n, x in enumerate(turns)]
    messages = [{"role": "system", "content": ROLE}, *said]
    prompt = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )
    (ids,) = model.generate(**prompt, do_sample=False, max_new_tokens=36)
    reply = tokenizer.decode(ids[prompt["input_ids"].shape[1] :], skip_special_tokens=True)
    print(json.dumps(reply), flush=True)
