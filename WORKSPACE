workspace(name = "seq2seq_ctx")
