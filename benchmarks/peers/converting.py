"""Writes a published Llama's weights as a GGUF file for llama.cpp to be timed on.

It has no tokeniser, and its rotary pairs are not reordered, so it is not fit to write text.
"""

import json
import sys
from pathlib import Path

import gguf
from safetensors.torch import load_file

source = Path(sys.argv[1])
config = json.loads((source / "config.json").read_text())
writer = gguf.GGUFWriter(sys.argv[2], "llama")
writer.add_tokenizer_model("none")
writer.add_vocab_size(config["vocab_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, tensor in load_file(source / "model.safetensors").items():
    kind = gguf.GGMLQuantizationType["BF16" if tensor.ndim == 2 else "F32"]
    values = gguf.quantize(tensor.float().numpy(), kind)
    writer.add_tensor(names.get_name(name, [".weight"]), values, raw_dtype=kind)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
